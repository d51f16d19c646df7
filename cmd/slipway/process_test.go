package main

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/fleet"
	"slipway/internal/loopback"
	"slipway/internal/testkit"
)

// waitTimeout bounds every wait. Only a test that fails ever reaches it.
const waitTimeout = 2 * time.Minute

// TestMain keeps a server that reached for AWS by mistake from finding this machine's account.
func TestMain(m *testing.M) {
	aws := httptest.NewServer(http.NotFoundHandler())
	defer aws.Close()
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy",
		"AWS_ENDPOINT_URL": aws.URL, "AWS_ENDPOINT_URL_STS": aws.URL,
	} {
		testkit.Check(os.Setenv(name, value))
	}
	m.Run()
}

// command is one run of slipway.
type command struct {
	args  []string
	stdin string
	env   map[string]string
}

func slipway(args ...string) command { return command{args: args} }

func (c command) reading(stdin string) command {
	c.stdin = stdin
	return c
}

// running is a command that has been started. The end of the test stops it.
type running struct {
	t              *testing.T
	stdout, stderr testkit.Transcript
	interrupt      func()
	ended          chan struct{}
	err            error
}

func (c command) start(t *testing.T) *running {
	ctx, cancel := context.WithCancel(context.Background())
	r := &running{t: t, interrupt: cancel, ended: make(chan struct{})}
	go func() {
		defer close(r.ended)
		r.err = run(ctx, c.args, process{strings.NewReader(c.stdin), &r.stdout, &r.stderr, func(name string) string { return c.env[name] }})
	}()
	t.Cleanup(func() { cancel(); <-r.ended })
	return r
}

// succeeds runs a command to its end, and returns its standard output.
func (c command) succeeds(t *testing.T) string {
	t.Helper()
	r := c.start(t)
	if <-r.ended; r.err != nil {
		t.Fatalf("%v: %v", c.args, r.err)
	}
	return r.stdout.String()
}

// fails checks that a command prints nothing, and ends with an error of one line that names the cause.
func (c command) fails(t *testing.T, cause string) {
	t.Helper()
	r := c.start(t)
	await(t, "the command to end or to print", func() bool { return r.hasEnded() || r.stdout.String() != "" })
	if r.stdout.String() != "" {
		t.Fatalf("%v printed %q, and should have failed with %q", c.args, &r.stdout, cause)
	}
	if r.err == nil || !strings.Contains(r.err.Error(), cause) || strings.Contains(r.stderr.String(), "goroutine ") {
		t.Errorf("%v: got %v, want %q\n%s", c.args, r.err, cause, &r.stderr)
	} else if message, _, _ := strings.Cut(r.err.Error(), "\n\nDid you mean"); strings.Contains(message, "\n") {
		t.Errorf("%v: the error is more than one line: %q", c.args, r.err)
	}
}

func (r *running) hasEnded() bool {
	select {
	case <-r.ended:
		return true
	default:
		return false
	}
}

// printed waits for a line of standard output, and returns what the pattern's group matches in it.
func (r *running) printed(pattern string) string {
	r.t.Helper()
	line := regexp.MustCompile(`(?m)^` + pattern + `\n`)
	await(r.t, pattern, func() bool { return r.hasEnded() || line.MatchString(r.stdout.String()) })
	match := line.FindStringSubmatch(r.stdout.String())
	if match == nil {
		r.t.Fatalf("it ended with %v, and printed %q", r.err, &r.stdout)
	}
	return match[1]
}

// stop does what a signal does.
func (r *running) stop() {
	r.t.Helper()
	r.interrupt()
	if <-r.ended; r.err != nil {
		r.t.Errorf("it stopped with %v", r.err)
	}
}

// serving is a server that answers.
type serving struct {
	*running
	address string
}

func serveIn(dir string, flags ...string) command {
	return slipway(append([]string{"serve", "--listen", "127.0.0.1:0", "--data-dir", dir}, flags...)...)
}

func (c command) serves(t *testing.T) serving {
	t.Helper()
	r := c.start(t)
	s := serving{r, r.printed(`Slipway is at (http://127\.0\.0\.1:\d+).*`)}
	s.call(http.StatusOK, "GET /healthz", "", nil)
	return s
}

// call checks the status of a request such as "GET /healthz", and returns the body. It sends url.Values as a form, and all else as JSON.
func (s serving) call(status int, request, token string, body any) string {
	s.t.Helper()
	text, kind := "", "application/json"
	if form, ok := body.(url.Values); ok {
		text, kind = form.Encode(), "application/x-www-form-urlencoded"
	} else if body != nil {
		text = string(testkit.Must(json.Marshal(body)))
	}
	method, path, _ := strings.Cut(request, " ")
	r := testkit.Must(http.NewRequestWithContext(s.t.Context(), method, s.address+path, strings.NewReader(text)))
	r.Header.Set("Content-Type", kind)
	r.Header.Set("X-Requested-With", "test") // so that a form which is refused says why, and does not redirect
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := (&http.Transport{Proxy: loopback.Proxy(nil), DisableKeepAlives: true, ResponseHeaderTimeout: waitTimeout}).RoundTrip(r)
	if err != nil {
		s.t.Fatalf("%s: %v", request, err)
	}
	defer response.Body.Close()
	answer := string(testkit.Must(io.ReadAll(response.Body)))
	if response.StatusCode != status {
		s.t.Fatalf("%s: status %d, want %d: %s", request, response.StatusCode, status, answer)
	}
	return answer
}

// withAdmin returns a data directory with the account root. It has no password, since hashing one is slow.
func withAdmin(t *testing.T) (dir, token string) {
	dir = filepath.Join(t.TempDir(), "data")
	database := testkit.Must(dataDir(dir).open(t.Context()))
	testkit.Check(database.Update(t.Context(), func(tx db.Tx) error {
		return tx.AddUser(t.Context(), account.User{ID: fleet.NewID(), Name: "root", Role: account.Admin}, "none", time.Now())
	}))
	testkit.Check(database.Close())
	return dir, createToken(t, dir, "root")
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	if !testkit.Eventually(waitTimeout, done) {
		t.Fatalf("gave up waiting for %s", what)
	}
}
