package forge

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"

	"slipway/internal/fault"
	"slipway/internal/safely"
)

const maxUnpacked = 2 << 30

// download gets the blobs that one read lacks. It counts their sizes again, since GitLab's list has none.
type download struct {
	mu      sync.Mutex
	blobs   map[string][]byte
	missing map[string]bool
	tally   tally
}

func (d *download) keep(id string, content []byte) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.tally.add(int64(len(content))); err != nil {
		return err
	}
	delete(d.missing, id)
	d.blobs[id] = content
	return nil
}

// oneByOne stops at the first failure.
func (d *download) oneByOne(ctx context.Context, from api) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var fetches safely.Group
	fetches.SetLimit(parallelFetches)
	for _, id := range slices.Sorted(maps.Keys(d.missing)) {
		if ctx.Err() != nil {
			break
		}
		fetches.Go(func() {
			if err := d.fetch(ctx, from, id); err != nil {
				fail(err)
			}
		})
	}
	fetches.Wait()
	return context.Cause(ctx)
}

func (d *download) fetch(ctx context.Context, from api, id string) error {
	switch content, err := from.blob(ctx, id); {
	case isTooLong(err), len(content) > maxFileBytes:
		return d.keep(id, nil)
	case err != nil:
		return err
	case blobID(content, len(id)) != id:
		return fault.Errorf(fault.Unavailable, "the forge sent a file that does not match its ID in Git; check for a proxy that changes answers")
	default:
		return d.keep(id, append([]byte{}, content...)) // an empty file is not nil
	}
}

// fromArchive takes the missing blobs that the archive has. It knows them by their IDs, so it trusts no name and no content in it.
func (d *download) fromArchive(ctx context.Context, from api, commit, folder string) error {
	ctx, cancel := context.WithCancel(asDownload(ctx))
	r, w := io.Pipe()
	var writing safely.Group
	writing.Go(func() {
		defer w.Close() // even on a panic
		w.CloseWithError(from.archive(ctx, commit, folder, w))
	})
	defer writing.Wait()
	defer r.Close()
	defer cancel()

	unzipped, err := gzip.NewReader(r)
	if err != nil {
		return err
	}
	archive := tar.NewReader(io.LimitReader(unzipped, maxUnpacked))
	for len(d.missing) > 0 {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		if header.Typeflag != tar.TypeReg || header.Size > maxFileBytes {
			continue
		}
		content := make([]byte, header.Size)
		if _, err := io.ReadFull(archive, content); err != nil {
			return err
		}
		id := blobID(content, len(commit))
		if !d.missing[id] && bytes.Contains(content, []byte("\r\n")) { // .gitattributes can have an archive convert line ends
			content = bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))
			id = blobID(content, len(commit))
		}
		if d.missing[id] {
			if err := d.keep(id, content); err != nil {
				return err
			}
		}
	}
	return nil
}
