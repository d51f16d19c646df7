package forge

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"sync"
)

const maxUnpacked = 2 << 30

// fromArchive takes the missing blobs that the archive has. It knows them by their IDs, so it trusts no name and no content in it.
func (d *download) fromArchive(ctx context.Context, from api, commit, folder string) error {
	ctx, cancel := context.WithCancel(asDownload(ctx))
	r, w := io.Pipe()
	var writing sync.WaitGroup
	writing.Go(func() { w.CloseWithError(from.archive(ctx, commit, folder, w)) })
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
