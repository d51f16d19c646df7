package loopback_test

import (
	"errors"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"slipway/internal/loopback"
	"slipway/internal/testkit"
)

func get(client *http.Client, address string) error {
	answer, err := client.Get(address)
	if err != nil {
		return err
	}
	return answer.Body.Close()
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func through(proxy string) *http.Client {
	return &http.Client{Transport: &http.Transport{Proxy: loopback.Proxy(http.ProxyURL(testkit.Must(url.Parse(proxy))))}}
}

func TestLoopbackIsReached(t *testing.T) {
	near := serve(t, http.NotFoundHandler())
	testkit.Check(get(http.DefaultClient, near))
	testkit.Check(get(http.DefaultClient, strings.Replace(near, "127.0.0.1", "localhost", 1)))
	testkit.Check(get(through(near), "http://127.0.0.1:1"))
}

func TestNoWayLeadsBeyondLoopback(t *testing.T) {
	near := serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was asked for", r.URL) }))
	for _, host := range testkit.Beyond {
		far := "http://" + host
		_, _, socket := (&websocket.Dialer{Proxy: loopback.Proxy(nil)}).Dial("ws://"+host, nil) //nolint:bodyclose // nothing answers
		for way, err := range map[string]error{
			"the default client":  get(http.DefaultClient, far),
			"a redirect":          get(http.DefaultClient, serve(t, http.RedirectHandler(far, http.StatusFound))),
			"a proxy on loopback": get(through(near), far),
			"a proxy beyond it":   get(through(far), near),
			"a websocket":         socket,
		} {
			if !errors.Is(err, loopback.ErrRefused) {
				t.Errorf("%s, to %s: got %v", way, host, err)
			}
		}
	}
}

func TestNoNameIsLookedUp(t *testing.T) {
	// A real query would be sent if the resolver were not in place, so that is made sure of first.
	resolver := net.DefaultResolver
	if !resolver.PreferGo || resolver.Dial == nil {
		t.Fatal("the default resolver is the system's")
	}
	if _, err := resolver.Dial(t.Context(), "udp", testkit.Beyond[0]); !errors.Is(err, loopback.ErrRefused) {
		t.Fatalf("the resolver dials: %v", err)
	}
	if _, err := resolver.LookupHost(t.Context(), "slipway.invalid"); err == nil || !strings.Contains(err.Error(), loopback.ErrRefused.Error()) {
		t.Errorf("got %v", err)
	}
}

func TestEveryTestProcessThatCanDialIsConfinedAndTheProductIsNot(t *testing.T) {
	// go test caches a result until a folder changes that this process has read.
	testkit.Check(filepath.WalkDir("../..", func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		return err
	}))
	// The modules that only the end-to-end tests need may be missing, and are not fetched.
	list := exec.CommandContext(t.Context(), "go", "list", "-e", "-buildvcs=false", "-test", "-tags=e2e", "-f", `{{if eq .Name "main"}}{{.ImportPath}} {{join .Deps " "}}{{end}}`, "../../...")
	list.Env, list.Stderr = append(os.Environ(), "GOPROXY=off"), t.Output()
	tests := 0
	for line := range strings.Lines(string(testkit.Must(list.Output()))) {
		program, rest, _ := strings.Cut(line, " ")
		imports := strings.Fields(rest)
		confined := slices.Contains(imports, "slipway/internal/testkit")
		switch tested, isTest := strings.CutSuffix(program, ".test"); {
		case isTest && confined:
			tests++
		case isTest && slices.Contains(imports, "net"):
			t.Errorf(`the tests of %s can reach beyond loopback: import _ "slipway/internal/testkit" in one of them`, tested)
		case confined && !strings.HasPrefix(rest, "["): // which marks a package as compiled for a test
			t.Errorf("%s imports testkit, and so could reach no cluster", program)
		}
	}
	if tests == 0 {
		t.Error("go list named no test")
	}
}
