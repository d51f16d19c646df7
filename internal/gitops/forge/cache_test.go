package forge

import (
	"context"
	"fmt"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/testkit"
)

func TestAFullCacheKeepsOnlyWhatTheLastReadNeeded(t *testing.T) {
	cache, content := newFileCache(nil), make([]byte, maxFileBytes)
	fill := func(n int) (files []entry) {
		for i := range n {
			cache.blobs[fmt.Sprint(i)] = content
			files = append(files, entry{id: fmt.Sprint(i)}) // without a size, as on GitLab
		}
		return files
	}
	const fit = maxTotalBytes / maxFileBytes
	testkit.Check(cache.load(t.Context(), "", "", fill(fit)[:1]))
	testkit.WantEqual(t, len(cache.blobs), fit)
	testkit.WantError(t, cache.load(t.Context(), "", "", fill(fit+1)), fault.TooLarge, "more than 128 MiB")
	testkit.Check(cache.load(t.Context(), "", "", fill(fit + 1)[:1]))
	testkit.WantEqual(t, len(cache.blobs), 1)
}

func TestAReadCanStopWaitingForAnother(t *testing.T) {
	cache := newFileCache(nil)
	testkit.Check(cache.lock.Acquire(t.Context(), 1))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := cache.read(ctx, "", "", nil); err == nil {
		t.Fatal("two reads ran at once")
	}
}

func TestADownloadStopsAtTheLimitOfARead(t *testing.T) {
	d := download{blobs: map[string][]byte{}, tally: tally{bytes: maxTotalBytes}}
	testkit.WantError(t, d.keep("a", []byte("a")), fault.TooLarge, "more than 128 MiB")
}

func TestAFullCacheOfAnswersIsEmptied(t *testing.T) {
	var cache etagCache
	cache.keep("a", cachedAnswer{body: make([]byte, maxETagBytes)})
	cache.keep("b", cachedAnswer{})
	testkit.WantEqual(t, len(cache.answers), 1)
}
