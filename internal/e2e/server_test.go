//go:build e2e

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// binary is the slipway command, with a data directory of its own.
type binary struct {
	t   *testing.T
	env []string
}

// slipwayPath is where TestMain has built the command.
var slipwayPath string

func buildSlipway(dir string) error {
	slipwayPath = filepath.Join(dir, "slipway")
	if out, err := exec.Command("go", "build", "-o", slipwayPath, "slipway/cmd/slipway").CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, out)
	}
	return nil
}

func newBinary(t *testing.T) binary {
	dir := t.TempDir()
	return binary{t, []string{"SLIPWAY_DATA_DIR=" + filepath.Join(dir, "data"), "TMPDIR=" + dir}}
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
	s := &server{t: b.t, cmd: b.command(args...)}
	out, in, err := os.Pipe()
	must(b.t, err)
	s.cmd.Stdout, s.out = in, bufio.NewScanner(out)
	must(b.t, s.cmd.Start())
	must(b.t, in.Close())
	b.t.Cleanup(func() {
		s.kill()
		_, _ = io.Copy(io.Discard, out)
		must(b.t, out.Close())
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
