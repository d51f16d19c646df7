package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"slipway/handlers/api"
	"slipway/internal/testkit"
)

// inTerminal runs a command on a pseudo-terminal, types the reply once it asks, and returns all that was shown.
func inTerminal(t *testing.T, c command, reply string) (string, error) {
	keyboard := testkit.Must(os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0))
	defer keyboard.Close()
	fd := int(keyboard.Fd())
	testkit.Check(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	tty := testkit.Must(os.OpenFile(fmt.Sprint("/dev/pts/", testkit.Must(unix.IoctlGetInt(fd, unix.TIOCGPTN))), os.O_RDWR|unix.O_NOCTTY, 0))

	var shown testkit.Transcript
	ended, closed := make(chan error, 1), make(chan struct{})
	go func() {
		_, _ = io.Copy(&shown, keyboard) // it ends with an error, once the other side is closed
		close(closed)
	}()
	go func() {
		defer tty.Close()
		ended <- run(t.Context(), c.args, process{tty, tty, tty, func(name string) string { return c.env[name] }})
	}()
	await(t, "the question", func() bool { return len(ended) > 0 || strings.Contains(shown.String(), "[y/N]") })
	_, _ = keyboard.WriteString(reply) // the command may have ended
	<-closed
	return shown.String(), <-ended
}

func TestATerminalShowsThePlanAsksAndThenDrawsBars(t *testing.T) {
	t.Parallel()
	m := newTeam(t, "shop")
	u := decoded[api.Upgrade](t, m.admin.do("upgrade request shop 1.34.1"))

	shown, err := inTerminal(t, m.approver.do("upgrade approve shop"), "\n")
	wantTexts(t, shown, "spec.version: v1.33.5 → v1.34.1", "Approve plan "+u.PlanHash[:12]+"?")
	if after := decoded[api.Upgrade](t, m.admin.do("upgrade show shop")); err == nil || len(after.Approvals) > 0 {
		t.Fatalf("Enter alone gave %v, and the approvals %v", err, after.Approvals)
	}

	shown, err = inTerminal(t, m.approver.do("upgrade approve shop --watch"), "y\n")
	frames := strings.Split(shown, "\x1b[J")
	wantTexts(t, frames[len(frames)-1], "succeeded", "workers "+strings.Repeat("█", 20)+" done")
	if err != nil || len(frames) < 3 || !strings.HasSuffix(frames[1], fmt.Sprintf("\x1b[%dA\r", strings.Count(frames[1], "\n"))) {
		t.Errorf("it ended with %v, and must draw each frame over the one before: %q", err, shown)
	}
}
