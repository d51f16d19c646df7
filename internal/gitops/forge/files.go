package forge

import (
	"context"
	"maps"

	"golang.org/x/sync/semaphore"

	"slipway/internal/fault"
)

const (
	maxEntries    = 100_000 // files and folders below the folder, wanted or not
	maxFiles      = 20_000
	maxTotalBytes = 128 << 20
	maxFileBytes  = 4 << 20

	archiveFrom     = 25    // missing files
	maxFetches      = 1_000 // of single files in one read
	parallelFetches = 4

	narrowPath = "narrow path in the repository's entry to the folder that holds the clusters"
)

// fileCache reads files, and keeps them by blob ID. One read runs at a time, so that the upgrades of a rollout share one download.
type fileCache struct {
	api  api
	lock *semaphore.Weighted // a mutex that a caller can stop waiting for

	commit string
	trees  map[string]map[string]entry // of that commit, by folder
	blobs  map[string][]byte           // nil for one that is too large
}

func newFileCache(a api) *fileCache {
	return &fileCache{api: a, lock: semaphore.NewWeighted(1), blobs: map[string][]byte{}}
}

func (c *fileCache) read(ctx context.Context, commit, folder string, wanted func(string) bool) (Snapshot, error) {
	if err := c.lock.Acquire(ctx, 1); err != nil {
		return Snapshot{}, err
	}
	defer c.lock.Release(1)
	tree, err := c.tree(ctx, commit, folder, wanted)
	if err != nil {
		return Snapshot{}, err
	}

	var files []entry
	var tally tally
	for _, e := range tree {
		if e.searched(wanted) {
			files = append(files, e)
			if err := tally.add(e.size); err != nil {
				return Snapshot{}, err
			}
		}
	}
	if err := c.load(ctx, commit, folder, files); err != nil {
		return Snapshot{}, err
	}
	snapshot := Snapshot{Commit: commit, Files: make(map[string][]byte, len(files)), tree: tree}
	for _, e := range files {
		if content := c.blobs[e.id]; content != nil {
			snapshot.Files[e.path] = content
		}
	}
	return snapshot, nil
}

// tree lists a folder, and stops as soon as a limit is passed.
func (c *fileCache) tree(ctx context.Context, commit, folder string, wanted func(string) bool) (map[string]entry, error) {
	if commit != c.commit {
		c.commit, c.trees = commit, map[string]map[string]entry{}
	}
	if tree, found := c.trees[folder]; found {
		return tree, nil
	}
	tree := map[string]entry{}
	var tally tally
	var visited int
	err := c.api.list(ctx, commit, folder, func(e entry) error {
		visited++
		if err := checkEntries(visited); err != nil {
			return err
		}
		tree[e.path] = e
		if !e.searched(wanted) {
			return nil
		}
		return tally.add(e.size)
	})
	if err != nil {
		return nil, err
	}
	c.trees[folder] = tree
	return tree, nil
}

// load puts the files into the cache. What a failed attempt got stays for the next.
func (c *fileCache) load(ctx context.Context, commit, folder string, files []entry) error {
	d := download{blobs: c.blobs, missing: map[string]bool{}}
	needed := make(map[string]bool, len(files))
	defer c.trim(needed)
	for _, e := range files {
		needed[e.id] = true
	}
	for id := range needed {
		if content, found := c.blobs[id]; !found {
			d.missing[id] = true
		} else if err := d.tally.add(int64(len(content))); err != nil {
			return err
		}
	}

	if len(d.missing) < archiveFrom {
		return d.oneByOne(ctx, c.api)
	}
	// A forge may have archives turned off, or too large a one. Single files then do, if they are few enough.
	switch err := d.fromArchive(ctx, c.api, commit, folder); {
	case fault.CodeOf(err) == fault.TooLarge:
		return err
	case len(d.missing) <= maxFetches:
		return d.oneByOne(ctx, c.api)
	case err != nil && !isTooLong(err) && rejectionOf(err).status == 0:
		return err
	}
	return fault.Errorf(fault.TooLarge, "the repository's archive did not give %d of the files, and Slipway fetches at most %d one by one; %s", len(d.missing), maxFetches, narrowPath)
}

// trim drops all but the needed blobs once the cache is full.
func (c *fileCache) trim(needed map[string]bool) {
	var size int
	for _, content := range c.blobs {
		size += len(content)
	}
	if size > maxTotalBytes || len(c.blobs) > maxEntries {
		maps.DeleteFunc(c.blobs, func(id string, _ []byte) bool { return !needed[id] })
	}
}

func checkEntries(listed int) error {
	if listed > maxEntries {
		return fault.Errorf(fault.TooLarge, "the repository has more than %d files and folders to list; %s", maxEntries, narrowPath)
	}
	return nil
}

// tally holds one read to its limits.
type tally struct{ files, bytes int64 }

func (t *tally) add(size int64) error {
	t.files++
	t.bytes += size
	switch {
	case t.files > maxFiles:
		return fault.Errorf(fault.TooLarge, "the repository has more than %d files to search; %s", maxFiles, narrowPath)
	case t.bytes > maxTotalBytes:
		return fault.Errorf(fault.TooLarge, "the repository has more than %d MiB of files to search; %s", maxTotalBytes>>20, narrowPath)
	}
	return nil
}
