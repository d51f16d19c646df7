//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"slipway/internal/testkit"
)

// unprivileged reports whether file modes bind this process. They do not bind root, so it then runs the test again in a process that gives root up.
func unprivileged(t *testing.T) bool {
	const nobody, marker = 65534, "GIVE_UP_ROOT"
	if os.Getenv(marker) != "" {
		testkit.Check(syscall.Setuid(nobody))
	}
	if os.Geteuid() != 0 {
		return true
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = []string{marker + "=1", "GORACE=atexit_sleep_ms=0"}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v:\n%s", err, output)
	}
	return false
}

func TestAReadOnlyDataDirectorySaysWhatToDo(t *testing.T) {
	t.Parallel()
	if !unprivileged(t) {
		return
	}
	chmod := func(path string, mode os.FileMode) {
		testkit.Check(os.Chmod(path, mode))
		t.Cleanup(func() { testkit.Check(os.Chmod(path, 0o700)) })
	}
	const advice = "run as the user who owns it, make it and its files writable, or choose another --data-dir"
	empty := t.TempDir()
	chmod(empty, 0o500)
	serveIn(empty).fails(t, advice)
	serveIn(filepath.Join(empty, "new")).fails(t, "choose another with --data-dir")

	v := newTestDataDir(t, "a")
	backup, key := v.backUp()
	v.refuses("run as a user who can write to both", "backup", filepath.Join(empty, "backup.db"))
	v.command("restore", backup).succeeds(t) // which leaves the lock files, as in a folder that has been in use
	v.wantOpens("a")
	chmod(string(v.dir), 0o500)
	v.refuses(advice, "serve", "--listen", "127.0.0.1:0")
	v.refuses(advice, "restore", backup)
	v.refuses(advice, "key", "rotate")
	v.refuses(advice, "token", "create", "--user", "root")

	chmod(string(v.dir), 0o700)
	chmod(filepath.Dir(key), 0o500)
	v.refuses("name a place for it with --new-key-file", "key", "rotate", "--key-file", key)
	chmod(v.dir.path(databaseFile), 0o400)
	v.refuses(advice, "serve", "--listen", "127.0.0.1:0")
}
