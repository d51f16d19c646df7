package forgesim

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"slipway/internal/sandbox/sim"
)

// object is a JSON object in an answer. The clients' own types are not used, so that a mistake in them shows.
type object = map[string]any

// call is a request, and the headers of its answer.
type call struct {
	*http.Request
	header http.Header
}

// answer has a body that is sent as JSON, unless it is bytes or nil.
type answer struct {
	status int
	body   any
}

func ok(body any) answer      { return answer{http.StatusOK, body} }
func created(body any) answer { return answer{http.StatusCreated, body} }

func (c call) query(name string) string { return c.URL.Query().Get(name) }

// withBody decodes the request's JSON, if it has any, for a handler.
func withBody[T any](handle func(call, T) answer) func(call) answer {
	return func(c call) answer {
		var body T
		if err := json.NewDecoder(c.Body).Decode(&body); err != nil && !errors.Is(err, io.EOF) {
			return answer{http.StatusBadRequest, object{"message": "Problems parsing JSON"}}
		}
		return handle(c, body)
	}
}

// onPull gives a handler the pull request that the path names, and the request's body.
func onPull[T any](f *Forge, missing answer, handle func(*pull, T) answer) func(call) answer {
	return withBody(func(c call, body T) answer {
		if p := f.pull(c.PathValue("number")); p != nil {
			return handle(p, body)
		}
		return missing
	})
}

// serve runs a handler under the lock. A GET gets an ETag, and a 304 if the client has that already.
func (f *Forge) serve(handle func(call) answer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		status, body := f.respond(call{r, w.Header()}, handle)
		w.WriteHeader(status)
		_, _ = w.Write(body) // the client may be gone
	}
}

func (f *Forge) respond(c call, handle func(call) answer) (status int, body []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	a := handle(c)
	body, raw := a.body.([]byte)
	if !raw && a.body != nil {
		body = sim.Encode(a.body)
		c.header.Set("Content-Type", "application/json; charset=utf-8")
	}
	if c.Method == http.MethodGet && a.status == http.StatusOK {
		etag := fmt.Sprintf(`W/"%x"`, sha256.Sum256(body))
		c.header.Set("ETag", etag)
		if c.Header.Get("If-None-Match") == etag {
			return http.StatusNotModified, nil
		}
	}
	return a.status, body
}

// page returns the page that a call asks for, and sets the headers that lead to the others.
func page[T any](f *Forge, c call, all []T, render func(T) object) []object {
	number := func(name string, fallback int) int {
		n, _ := strconv.Atoi(c.query(name)) // both forges take nonsense for the default
		return cmp.Or(max(n, 0), fallback)
	}
	size, current := min(number("per_page", 20), f.settings.PageSize), number("page", 1)
	last := max(1, (len(all)+size-1)/size)
	link := func(rel string, n int) string {
		query := c.URL.Query()
		query.Set("page", strconv.Itoa(n))
		return fmt.Sprintf(`<%s%s?%s>; rel="%s"`, f.origin, c.URL.EscapedPath(), query.Encode(), rel)
	}
	var links []string
	var next string
	if current > 1 {
		links = append(links, link("prev", current-1), link("first", 1))
	}
	if current < last {
		links, next = append(links, link("next", current+1), link("last", last)), strconv.Itoa(current+1)
	}
	if links != nil {
		c.header.Set("Link", strings.Join(links, ", "))
	}
	if strings.HasPrefix(c.URL.Path, gitlabAPI) {
		c.header.Set("X-Next-Page", next)
		for name, n := range map[string]int{"X-Page": current, "X-Per-Page": size, "X-Total": len(all), "X-Total-Pages": last} {
			c.header.Set(name, strconv.Itoa(n))
		}
	}
	start := min((current-1)*size, len(all))
	return append([]object{}, sim.Map(all[start:min(start+size, len(all))], render)...)
}

// orNull is for the fields that the forges send as null until they have a value.
func orNull[T any](present bool, v T) *T {
	if !present {
		return nil
	}
	return &v
}

func timestamp(t time.Time) *string { return orNull(!t.IsZero(), t.UTC().Format(time.RFC3339)) }

// Limit is a kind of rate limit.
type Limit int

// The limits. GitLab answers both alike.
const (
	Primary   Limit = iota // the hour's requests are used up
	Secondary              // too many came at once
)

type quota struct {
	limit Limit
	until time.Time
}

// RateLimit refuses every request for a while. Zero lifts the limit, though a client may still wait as long as it was told.
func (f *Forge) RateLimit(limit Limit, wait time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.quota = quota{limit, time.Now().Add(wait)}
}

func (q quota) exceeded() bool { return time.Now().Before(q.until) }

// retryAfter is in seconds, and reset in Unix time. Both round up.
func (q quota) retryAfter() string { return strconv.Itoa(int(time.Until(q.until)/time.Second) + 1) }
func (q quota) reset() string      { return strconv.FormatInt(q.until.Unix()+1, 10) }

// Interceptor receives every request to the API. It may answer in its own way, or call serve, even with a writer that loses the answer.
// It may call the forge's methods.
type Interceptor func(w http.ResponseWriter, r *http.Request, serve func(http.ResponseWriter))

// Intercept replaces the interceptor. Nil removes it. The sandbox's own interceptor gets each request first.
func (f *Forge) Intercept(interceptor Interceptor) {
	f.interceptor.Store(orNull(interceptor != nil, interceptor))
}

func (f *Forge) intercepted(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if interceptor := f.interceptor.Load(); interceptor != nil {
			(*interceptor)(w, r, func(w http.ResponseWriter) { handler.ServeHTTP(w, r) })
		} else {
			handler.ServeHTTP(w, r)
		}
	})
}

var (
	apiPath  = regexp.MustCompile(`^/api/v3/(?:repos/[^/]+/[^/]+/?)?(.*)|^/api/v4/(?:projects/[^/]+/?)?(.*)|^/(codeload)/`)
	unstable = regexp.MustCompile(`/[0-9a-f]{40}|(/heads|branches|/files)/.*`)
)

// DescribeRequest names a request to a forge without its commit or branch, as in "forge POST pulls" or "forge PUT merge_requests/1/merge".
func DescribeRequest(r *http.Request) (name string, writes, isForge bool) {
	match := apiPath.FindStringSubmatch(r.URL.EscapedPath())
	if match == nil {
		return "", false, false
	}
	resource := cmp.Or(unstable.ReplaceAllString(cmp.Or(match[1:]...), "$1"), "repository")
	return "forge " + r.Method + " " + resource, r.Method != http.MethodGet && r.Method != http.MethodHead && !strings.HasPrefix(resource, "app/"), true
}

// encoded is a file's content in a request.
type encoded struct{ Content, Encoding string }

func (e encoded) decode() ([]byte, error) {
	if e.Encoding == "base64" {
		return base64.StdEncoding.DecodeString(e.Content)
	}
	return []byte(e.Content), nil
}
