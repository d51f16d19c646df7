package views

import (
	"bytes"
	"context"
	"iter"
	"time"
)

// seenAt is a seenElement in rendered HTML.
type seenAt struct {
	id, datetime []byte
	start, end   int
}

// seenElements finds each seenElement. No text or attribute can pass for one, since templ escapes their angle brackets.
func seenElements(html []byte) iter.Seq[seenAt] {
	return func(yield func(seenAt) bool) {
		const opening = `<time data-seen="`
		for rest := html; ; {
			_, inside, found := bytes.Cut(rest, []byte(opening))
			if !found {
				return
			}
			element := seenAt{start: len(html) - len(inside) - len(opening)}
			element.id, rest, _ = bytes.Cut(inside, []byte(`" datetime="`))
			element.datetime, rest, _ = bytes.Cut(rest, []byte(`"`))
			_, rest, _ = bytes.Cut(rest, []byte(`</time>`))
			if element.end = len(html) - len(rest); !yield(element) {
				return
			}
		}
	}
}

// SeenIDs returns the clusters and warnings of which a rendered page shows when they were last seen.
func SeenIDs(html []byte) (ids []string) {
	for element := range seenElements(html) {
		ids = append(ids, string(element.id))
	}
	return ids
}

// MoveSeen returns a copy of a rendered page, with new times at which clusters and warnings were last seen, by ID.
// It moves none back: the page may have been rendered after the check that a time is from.
func MoveSeen(ctx context.Context, html []byte, seen map[string]time.Time, now time.Time) ([]byte, error) {
	moved, copied := bytes.NewBuffer(make([]byte, 0, len(html)+64)), 0
	for element := range seenElements(html) {
		at, known := seen[string(element.id)]
		if !known || at.UTC().Format(time.RFC3339) <= string(element.datetime) {
			continue
		}
		moved.Write(html[copied:element.start])
		if err := seenElement(string(element.id), at, now).Render(ctx, moved); err != nil {
			return nil, err
		}
		copied = element.end
	}
	moved.Write(html[copied:])
	return moved.Bytes(), nil
}
