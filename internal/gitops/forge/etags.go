package forge

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"sync"
)

const maxETagBytes = 16 << 20

// etagCache makes each repeated GET conditional. GitHub does not count an answer of 304 against the rate limit.
type etagCache struct {
	next http.RoundTripper

	mu      sync.Mutex
	answers map[string]cachedAnswer // by URL
	written int                     // bytes since it was last emptied
}

type cachedAnswer struct {
	header http.Header
	body   []byte
}

func (c *etagCache) RoundTrip(r *http.Request) (*http.Response, error) {
	// Files and trees never change, and have a cache of their own.
	if r.Method != http.MethodGet || isDownload(r.Context()) || strings.Contains(r.URL.Path, "/git/blobs/") || strings.Contains(r.URL.Path, "/git/trees/") {
		return c.next.RoundTrip(r)
	}
	c.mu.Lock()
	answer, found := c.answers[r.URL.String()]
	c.mu.Unlock()
	if found {
		r = r.Clone(r.Context())
		r.Header.Set("If-None-Match", answer.header.Get("ETag"))
	}

	response, err := c.next.RoundTrip(r)
	switch {
	case err != nil:
		return nil, err
	case response.StatusCode == http.StatusNotModified && found:
		defer response.Body.Close()
	case response.StatusCode == http.StatusOK && response.Header.Get("ETag") != "":
		defer response.Body.Close()
		answer.header = response.Header
		if answer.body, err = io.ReadAll(response.Body); err != nil {
			return nil, err
		}
		c.keep(r.URL.String(), answer)
	default:
		return response, nil
	}
	return &http.Response{StatusCode: http.StatusOK, Header: answer.header.Clone(), Body: io.NopCloser(bytes.NewReader(answer.body)), Request: r}, nil
}

func (c *etagCache) keep(url string, answer cachedAnswer) {
	const overhead = 4 << 10 // of the URL and the headers
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.answers == nil || c.written > maxETagBytes {
		c.answers, c.written = map[string]cachedAnswer{}, 0
	}
	c.answers[url] = answer
	c.written += len(answer.body) + overhead
}
