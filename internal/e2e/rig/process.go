//go:build e2e

package rig

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/util/wait"
)

const loopback = "127.0.0.1"

// process is a child of the test binary. envtest can start etcd and the API
// server too, but its children outlive a test that panics or times out.
type process struct {
	name    string
	logPath string
	kill    context.CancelFunc
	pid     atomic.Int64
	exited  chan struct{}
	err     error // why it ended; read only after exited is closed
}

// spawn starts a program in the background. A failure to start shows in awaitReady.
func (r *Rig) spawn(name, path string, args ...string) *process {
	return r.spawnWith(name, func(*exec.Cmd) {}, path, args...)
}

// spawnWith is spawn for a program that needs more than arguments.
func (r *Rig) spawnWith(name string, configure func(*exec.Cmd), path string, args ...string) *process {
	ctx, kill := context.WithCancel(context.Background())
	p := &process{name: name, logPath: filepath.Join(r.logDir, name+".log"), kill: kill, exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		p.err = p.run(ctx, configure, path, args)
	}()
	return p
}

// run returns nil only if ctx ended the program: none of them has a reason to exit.
func (p *process) run(ctx context.Context, configure func(*exec.Cmd), path string, args []string) error {
	// The kernel ties the child to the thread that forked it, so keep that thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	out, err := os.Create(p.logPath)
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Stdout, cmd.Stderr = out, out
	cmd.SysProcAttr = dieWithParent()
	configure(cmd)
	if err = cmd.Start(); err == nil {
		p.pid.Store(int64(cmd.Process.Pid))
		err = cmd.Wait()
	}
	if ctx.Err() != nil {
		return out.Close()
	}
	return errors.Join(fmt.Errorf("%s exited; see %s", p.name, p.logPath), err, out.Close())
}

// awaitReady waits until url answers 200, and gives up at once if the process ends.
func (p *process) awaitReady(ctx context.Context, c *http.Client, url string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	err = wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) {
		select {
		case <-p.exited:
			return false, p.err
		default:
		}
		resp, err := c.Do(req)
		if err != nil {
			return false, nil //nolint:nilerr // It is not listening yet.
		}
		return resp.StatusCode == http.StatusOK, resp.Body.Close()
	})
	if err != nil {
		return fmt.Errorf("wait for %s: %w", p.name, err)
	}
	return nil
}

// stop kills the process: it holds nothing that is worth a graceful shutdown.
func (p *process) stop() error {
	p.kill()
	<-p.exited
	return p.err
}

// freePort returns a loopback port that was free a moment ago.
func freePort(ctx context.Context) (int, error) {
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", address(0))
	if err != nil {
		return 0, err
	}
	return l.Addr().(*net.TCPAddr).Port, l.Close()
}

func address(port int) string {
	return net.JoinHostPort(loopback, strconv.Itoa(port))
}
