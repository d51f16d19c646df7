//go:build e2e

package rig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"

	"code.gitea.io/sdk/gitea"
)

// The users of each Gitea.
const (
	GiteaPerson = "maintainer" // an administrator, who owns the repositories and does what a test does
	GiteaBot    = "slipway-bot"
	// GiteaPassword is that of every user. Flux can clone with it.
	GiteaPassword = "not-a-real-password"
)

// The pages are small, so that few files and checks need several. The hash is cheap, since each call with a password computes it.
const giteaConfig = `
RUN_MODE = prod
[server]
HTTP_ADDR = %s
HTTP_PORT = %d
ROOT_URL = %s/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[api]
MAX_RESPONSE_ITEMS = 10
DEFAULT_GIT_TREES_PER_PAGE = 100
[queue]
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[mirror]
ENABLED = false
[log]
LEVEL = Warn
`

// Gitea is a real Gitea on loopback. It needs no Rig.
type Gitea struct {
	URL string
	// Person is the API as GiteaPerson, for what GiteaRepository has no method.
	Person *gitea.Client

	dir     string
	process *process
	serial  atomic.Int64 // makes names unique
}

// StartGitea runs a Gitea for one test.
func StartGitea(t testing.TB) *Gitea {
	t.Helper()
	g, err := NewGitea()
	must(t, err)
	t.Cleanup(func() { must(t, g.Stop()) })
	return g
}

// NewGitea runs a Gitea until Stop, for the tests of a package to share.
func NewGitea() (*Gitea, error) {
	program := os.Getenv("SLIPWAY_E2E_GITEA")
	if program == "" {
		return nil, errors.New("rig: SLIPWAY_E2E_GITEA is not set; run make e2e")
	}
	dir, err := os.MkdirTemp("", "slipway-gitea-")
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), waitTimeout)
	defer cancel()
	g := &Gitea{dir: dir}
	if err := g.start(ctx, program); err != nil {
		return nil, errors.Join(err, g.Stop())
	}
	return g, nil
}

func (g *Gitea) start(ctx context.Context, program string) error {
	port, err := freePort(ctx)
	if err != nil {
		return err
	}
	g.URL = "http://" + address(port)
	config := filepath.Join(g.dir, "app.ini")
	if err := os.WriteFile(config, fmt.Appendf(nil, giteaConfig, loopback, port, g.URL), 0o600); err != nil {
		return err
	}
	var nobody *syscall.Credential
	if os.Getuid() == 0 { // Gitea refuses to run as root, and another user may not reach root's copy of it
		source := program
		program = filepath.Join(g.dir, "gitea")
		if nobody, err = giveToNobody(g.dir, config); err != nil {
			return err
		}
		if err := copyProgram(source, program); err != nil {
			return err
		}
	}
	configure := func(cmd *exec.Cmd) {
		cmd.Args = append(cmd.Args, "--config", config, "--work-path", g.dir)
		cmd.Dir, cmd.Env = g.dir, []string{"HOME=" + g.dir, "PATH=" + os.Getenv("PATH")}
		if cmd.SysProcAttr == nil {
			cmd.SysProcAttr = &syscall.SysProcAttr{}
		}
		cmd.SysProcAttr.Credential = nobody
	}

	g.process = (&Rig{logDir: g.dir}).spawnWith("gitea", configure, program, "web")
	if err := g.process.awaitReady(ctx, http.DefaultClient, g.URL+"/api/v1/version"); err != nil {
		return err
	}
	admin := exec.CommandContext(ctx, program, "admin", "user", "create", "--admin", "--must-change-password=false",
		"--username", GiteaPerson, "--password", GiteaPassword, "--email", GiteaPerson+"@example.com")
	configure(admin)
	if out, err := admin.CombinedOutput(); err != nil {
		return fmt.Errorf("create Gitea's administrator: %w\n%s", err, out)
	}
	if g.Person, err = gitea.NewClient(g.URL, gitea.SetBasicAuth(GiteaPerson, GiteaPassword)); err != nil {
		return err
	}
	_, _, err = g.Person.AdminCreateUser(gitea.CreateUserOption{Username: GiteaBot, Email: GiteaBot + "@example.com", Password: GiteaPassword, MustChangePassword: new(false)})
	return err
}

// Stop ends Gitea and removes its files. If it had ended by itself, the error has its log.
func (g *Gitea) Stop() error {
	var err error
	if g.process != nil {
		if err = g.process.stop(); err != nil {
			log, _ := os.ReadFile(g.process.logPath)
			err = fmt.Errorf("%w\n%s", err, log)
		}
	}
	_ = os.RemoveAll(g.dir) // a Git that Gitea started may still be writing
	return err
}

// As returns the API as one of the users.
func (g *Gitea) As(t testing.TB, user string) *gitea.Client {
	t.Helper()
	client, err := gitea.NewClient(g.URL, gitea.SetBasicAuth(user, GiteaPassword))
	must(t, err)
	return client
}

// Token makes a token of a user, with scopes such as write:repository.
func (g *Gitea) Token(t testing.TB, user string, scopes ...gitea.AccessTokenScope) string {
	t.Helper()
	token, _, err := g.As(t, user).CreateAccessToken(gitea.CreateAccessTokenOption{Name: fmt.Sprint("token-", g.serial.Add(1)), Scopes: scopes})
	must(t, err)
	return token.Token
}

func giveToNobody(paths ...string) (*syscall.Credential, error) {
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	if err := errors.Join(uidErr, gidErr); err != nil {
		return nil, err
	}
	for _, path := range paths {
		if err := os.Chown(path, uid, gid); err != nil {
			return nil, err
		}
	}
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, nil
}

func copyProgram(from, to string) error {
	// A child that is forked meanwhile would hold the copy open for writing, and it could not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Chmod(0o755), target.Close())
}
