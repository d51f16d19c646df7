//go:build e2e

package e2e

import (
	"context"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"sync"
	"testing"

	"slipway/internal/testkit"
)

// killingProxy stands between Slipway and Gitea. Once in each round, it has Slipway killed before
// each kind of call is passed on, and again after Gitea has answered it.
type killingProxy struct {
	*httptest.Server
	due chan kill

	mu    sync.Mutex
	round *round // nil until the first has started
}

// round is what has happened for one pull request.
type round struct {
	kills    []string   // such as "before POST /pulls"
	atWrites [][]string // the machines, at each call that changes something
}

// kill is a call that waits for Slipway's death.
type kill struct {
	point string
	done  chan struct{}
}

func newKillingProxy(t *testing.T, machines func(context.Context) []string) *killingProxy {
	p := &killingProxy{due: make(chan kill)}
	gitea := httputil.NewSingleHostReverseProxy(testkit.Must(url.Parse(forge.URL)))
	gitea.ErrorLog = log.New(t.Output(), "", 0)
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			now := machines(t.Context())
			p.inRound(func(r *round) { r.atWrites = append(r.atWrites, now) })
		}
		if p.killsAt(r.Context(), "before "+kindOf(r)) {
			return
		}
		answer := httptest.NewRecorder()
		gitea.ServeHTTP(answer, r)
		if p.killsAt(r.Context(), "after "+kindOf(r)) {
			return
		}
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w) // another call may have had Slipway killed
	}))
	t.Cleanup(p.Close)
	return p
}

var (
	repositoryPath = regexp.MustCompile(`^/api/v1/repos/[^/]+/[^/]+`)
	varyingPart    = regexp.MustCompile(`/(slipway/[^/]+|[0-9a-f]{40}|clusters/.+)`)
)

// kindOf returns a call's method and path, with * for Slipway's branch, a hash or a file.
func kindOf(r *http.Request) string {
	return r.Method + " " + varyingPart.ReplaceAllString(repositoryPath.ReplaceAllString(r.URL.Path, ""), "/*")
}

func (p *killingProxy) inRound(do func(*round)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.round != nil {
		do(p.round)
	}
}

// startRound returns the round that it ends.
func (p *killingProxy) startRound() (ended *round) {
	p.mu.Lock()
	defer p.mu.Unlock()
	ended, p.round = p.round, &round{}
	return ended
}

// killsAt waits for Slipway's death and reports true, unless it has been killed at this point before.
func (p *killingProxy) killsAt(ctx context.Context, point string) (killed bool) {
	p.inRound(func(r *round) { killed = !slices.Contains(r.kills, point) })
	if killed {
		k := kill{point, make(chan struct{})}
		select {
		case p.due <- k:
			<-k.done
		case <-ctx.Done():
		}
	}
	return killed
}

// killIfDue restarts Slipway if a call waits for that. The test calls it, so that no request of its own meets a dead server.
func (p *killingProxy) killIfDue(o *operator) {
	select {
	case k := <-p.due:
		o.server.Kill()
		p.inRound(func(r *round) { r.kills = append(r.kills, k.point) })
		close(k.done)
		o.startAgain()
	default:
	}
}
