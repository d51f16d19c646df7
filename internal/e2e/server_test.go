//go:build e2e

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"slipway/internal/loopback"
)

// binary is the slipway command, with a data directory of its own.
type binary struct {
	t   *testing.T
	env []string
}

// distDir is where TestMain has had make dist write, and slipwayPath is the command from that archive.
var distDir, slipwayPath string

// buildSlipway runs before any test, since a build beside them would starve their servers.
// It leaves the paths in, since trimming them compiles every dependency once more.
func buildSlipway(dir string) error {
	distDir, slipwayPath = filepath.Join(dir, "dist"), filepath.Join(dir, "slipway")
	build := exec.Command("sh", "-c", `make -C ../.. dist DIST="$1/dist" TRIM= && tar -xzf "$1"/dist/*.tar.gz -C "$1" --strip-components=1`, "sh", dir)
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("make dist: %w\n%s", err, out)
	}
	return nil
}

// noAWS returns the variables that lead any call to AWS to a stand-in, which fails the test.
func noAWS(t *testing.T) []string {
	standIn := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		t.Error("Slipway called AWS")
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(standIn.Close)
	return []string{
		"AWS_EC2_METADATA_DISABLED=true", "AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummy",
		"AWS_ENDPOINT_URL=" + standIn.URL, "AWS_ENDPOINT_URL_STS=" + standIn.URL,
	}
}

// confined is the variable that keeps a slipway process to loopback.
const confined = loopback.Variable + "=1"

func newBinary(t *testing.T) binary {
	dir := t.TempDir()
	return binary{t, []string{"SLIPWAY_DATA_DIR=" + filepath.Join(dir, "data"), "TMPDIR=" + dir, confined}}
}

func (b binary) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(b.t.Context(), slipwayPath, args...)
	cmd.Env, cmd.Stderr = b.env, b.t.Output()
	return cmd
}

// run runs a command to its end.
func (b binary) run(stdin string, args ...string) {
	b.t.Helper()
	cmd := b.command(args...)
	cmd.Stdin = strings.NewReader(stdin)
	if err := cmd.Run(); err != nil {
		b.t.Fatalf("slipway %s: %v", strings.Join(args, " "), err)
	}
}

// server is a running slipway serve or slipway demo.
type server struct {
	t   *testing.T
	cmd *exec.Cmd
	out *bufio.Scanner
	url string
}

func (b binary) start(args ...string) *server {
	b.t.Helper()
	return startServer(b.t, b.command(args...))
}

func startServer(t *testing.T, cmd *exec.Cmd) *server {
	t.Helper()
	s := &server{t: t, cmd: cmd}
	out, in, err := os.Pipe()
	must(t, err)
	s.cmd.Stdout, s.out = in, bufio.NewScanner(out)
	must(t, s.cmd.Start())
	must(t, in.Close())
	t.Cleanup(func() {
		s.kill()
		_, _ = io.Copy(io.Discard, out)
		must(t, out.Close())
	})
	s.url = s.prints(`is at (http://[\d.:]+)`)
	return s
}

// prints waits for a line that matches the pattern, and returns its first group.
func (s *server) prints(pattern string) string {
	s.t.Helper()
	for s.out.Scan() {
		if match := regexp.MustCompile(pattern).FindStringSubmatch(s.out.Text()); match != nil {
			return match[1]
		}
	}
	s.t.Fatalf("the server ended without printing %s", pattern)
	return ""
}

func (s *server) address() string { return strings.TrimPrefix(s.url, "http://") }

// kill gives the server no chance to tidy up.
func (s *server) kill() {
	_ = s.cmd.Process.Kill() // it may be dead already
	_ = s.cmd.Wait()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
