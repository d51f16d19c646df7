//go:build e2e

// Package binary builds the slipway command, and runs it as its users do.
package binary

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
	"slipway/internal/testkit"
)

// Binary is the slipway command, with a data directory of its own.
type Binary struct {
	T   *testing.T
	Env []string
}

// DistDir is where Build has had make dist write, and path is the command from that archive.
var DistDir, path string

// Build runs before any test, since a build beside them would starve their servers.
// It leaves the paths in, since trimming them compiles every dependency once more.
func Build(dir string) error {
	DistDir, path = filepath.Join(dir, "dist"), filepath.Join(dir, "slipway")
	build := exec.Command("sh", "-c", `make -C "$(dirname "$(go env GOMOD)")" dist DIST="$1/dist" TRIM= && tar -xzf "$1"/dist/*.tar.gz -C "$1" --strip-components=1`, "sh", dir)
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("make dist: %w\n%s", err, out)
	}
	return nil
}

// NoAWS returns the variables that lead any call to AWS to a stand-in, which fails the test.
func NoAWS(t *testing.T) []string {
	standIn := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		t.Error("Slipway called AWS")
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(standIn.Close)
	return AWSAt(standIn.URL)
}

// AWSAt returns the variables that lead every call to AWS to one URL, with dummy keys.
func AWSAt(url string) []string {
	return []string{
		"AWS_EC2_METADATA_DISABLED=true", "AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummy",
		"AWS_ENDPOINT_URL=" + url, "AWS_ENDPOINT_URL_STS=" + url,
	}
}

// Confined is the variable that keeps a slipway process to loopback.
const Confined = loopback.Variable + "=1"

// New gives the command a data directory, and keeps it to loopback.
func New(t *testing.T) Binary {
	dir := t.TempDir()
	return Binary{t, []string{"SLIPWAY_DATA_DIR=" + filepath.Join(dir, "data"), "TMPDIR=" + dir, Confined}}
}

// Command returns a command that ends with the test.
func (b Binary) Command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(b.T.Context(), path, args...)
	cmd.Env, cmd.Stderr = b.Env, b.T.Output()
	return cmd
}

// Run runs a command to its end.
func (b Binary) Run(stdin string, args ...string) {
	b.T.Helper()
	cmd := b.Command(args...)
	cmd.Stdin = strings.NewReader(stdin)
	if err := cmd.Run(); err != nil {
		b.T.Fatalf("slipway %s: %v", strings.Join(args, " "), err)
	}
}

// Server is a running slipway serve or slipway demo.
type Server struct {
	t   *testing.T
	Cmd *exec.Cmd
	out *bufio.Scanner
	URL string
}

// Start runs slipway serve or slipway demo until the test ends.
func (b Binary) Start(args ...string) *Server {
	b.T.Helper()
	return StartServer(b.T, b.Command(args...))
}

// StartServer waits for a command to print its address.
func StartServer(t *testing.T, cmd *exec.Cmd) *Server {
	t.Helper()
	s := &Server{t: t, Cmd: cmd}
	out, in, err := os.Pipe()
	testkit.Check(err)
	s.Cmd.Stdout, s.out = in, bufio.NewScanner(out)
	testkit.Check(s.Cmd.Start())
	testkit.Check(in.Close())
	t.Cleanup(func() {
		s.Kill()
		_, _ = io.Copy(io.Discard, out)
		testkit.Check(out.Close())
	})
	s.URL = s.Prints(`is at (http://[\d.:]+)`)
	return s
}

// Demo starts slipway demo with eight clusters, unless the flags say otherwise.
func Demo(t *testing.T, flags ...string) *Server {
	t.Helper()
	return New(t).Start(append([]string{"demo", "--listen", "127.0.0.1:0", "--clusters", "8"}, flags...)...)
}

// Prints waits for a line that matches the pattern, and returns its first group.
func (s *Server) Prints(pattern string) string {
	s.t.Helper()
	for s.out.Scan() {
		if match := regexp.MustCompile(pattern).FindStringSubmatch(s.out.Text()); match != nil {
			return match[1]
		}
	}
	s.t.Fatalf("the server ended without printing %s", pattern)
	return ""
}

// Address is the host and port.
func (s *Server) Address() string { return strings.TrimPrefix(s.URL, "http://") }

// Kill gives the server no chance to tidy up.
func (s *Server) Kill() {
	_ = s.Cmd.Process.Kill() // it may be dead already
	_ = s.Cmd.Wait()
}
