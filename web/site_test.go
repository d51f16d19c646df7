package web

import (
	"context"
	"database/sql"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"slipway/cmd/slipway/wiring"
	"slipway/db"
	"slipway/handlers"
	"slipway/internal/account"
	"slipway/internal/auth"
	"slipway/internal/aws"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/notify"
	"slipway/internal/sandbox"
	capisim "slipway/internal/sandbox/capi"
	forgesim "slipway/internal/sandbox/forge"
	kubesim "slipway/internal/sandbox/kube"
	"slipway/internal/testkit"
	"slipway/jobs"
	"slipway/jobs/clusters"
	"slipway/jobs/upgrades"
	"slipway/jobs/vpcs"
)

// waitTimeout bounds every wait. Only a test that fails ever reaches it.
const waitTimeout = time.Minute

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// site is the whole server on a real listener, with SQLite and the real adapters, beside a simulated fleet.
//
// When the test ends, it fails if any secret has reached a response's body, a socket, the log or the database.
type site struct {
	handlers.Services
	t       *testing.T
	server  *Server
	url     string
	dir     string
	sandbox *sandbox.Sandbox
	forge   *forgesim.Forge // nil unless the setting asks for one
	stop    func()          // returns once the server and the jobs have ended

	skew      atomic.Int64 // how far the server's clock is ahead
	log, sent testkit.Transcript
	secrets   testkit.Transcript // one a line
}

// setting is what a test may change before the server starts.
type setting struct {
	simulated bool
	frozen    bool // the clock moves only by skew
	readiness bool // its job runs too, which reads every cluster and commits in the background
	lifecycle fleet.Lifecycle
	rules     fleet.Rules
	forge     fleet.Forge // if set, a repository on a stand-in selects every cluster
	merge     bool        // Slipway merges its pull requests there
	endpoints []notify.Endpoint
	adjust    func(*Server)
	drivers   []upgrades.Driver // beside the real ones
	dump      string            // a file of SQL that fills the database. No job then runs, since its clusters do not exist
}

func start(t *testing.T) *site { return startWith(t, setting{}) }

func startWith(t *testing.T, with setting) *site {
	t.Helper()
	s := &site{t: t, dir: t.TempDir()}
	s.sandbox = testkit.Must(sandbox.Start(5 * time.Millisecond))
	t.Cleanup(s.sandbox.Close)
	if with.forge != "" {
		s.forge = s.sandbox.AddForge(with.forge)
		repository := s.forge.Repository()
		repository.Merge = with.merge
		s.secret(string(repository.Token))
		with.rules.Repositories = fleet.Repositories{repository}
	}
	if with.dump != "" {
		file := testkit.Must(sql.Open("sqlite3", filepath.Join(s.dir, "slipway.db")))
		testkit.Must(file.ExecContext(t.Context(), string(testkit.Must(os.ReadFile(with.dump)))))
		testkit.Check(file.Close())
	}
	database := testkit.Must(db.Open(t.Context(), filepath.Join(s.dir, "slipway.db")))
	t.Cleanup(func() { testkit.Check(database.Close()) })
	keyFile := filepath.Join(t.TempDir(), "key")
	testkit.Check(auth.CreateKeyFile(keyFile))

	now := time.Now
	if began := now(); with.frozen {
		now = func() time.Time { return began }
	}
	s.Env = jobs.Env{
		DB:  database,
		Log: slog.New(LogRequestIDs(slog.NewTextHandler(&s.log, &slog.HandlerOptions{Level: slog.LevelDebug}))),
		Now: func() time.Time { return now().Add(time.Duration(s.skew.Load())) },

		Lifecycle: with.lifecycle,
		Rules:     func() fleet.Rules { return with.rules },
	}
	s.Services = wiring.Wire(s.Env, wiring.Options{
		Clusters: clusters.Options{Key: testkit.Must(auth.ReadKeyFile(keyFile)), Interval: time.Hour, Timeout: waitTimeout},
		Upgrades: upgrades.Options{PollEvery: 20 * time.Millisecond},
		VPCs:     vpcs.Options{Owner: "slipway", Interval: time.Hour},
		Cloud:    aws.NewAt(s.sandbox.AWS().URL, aws.Config{Regions: []string{"eu-west-1"}, Attempts: 1, EKSRate: 1e6}),
		EKSPoll:  20 * time.Millisecond, URL: "https://slipway.example", Endpoints: with.endpoints, MoreDrivers: with.drivers,
	})
	s.server = New(s.Services, with.simulated)
	s.server.hub.recheck = time.Hour // so that it cannot cover for a change that goes unannounced
	if with.adjust != nil {
		with.adjust(s.server)
	}

	listener := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	s.url = "http://" + listener.Addr().String()
	ctx, cancel := context.WithCancel(kube.WithLog(context.Background(), s.Log))
	var parts errgroup.Group
	parts.Go(func() error { return s.server.Serve(ctx, listener) })
	for name, run := range wiring.Jobs(s.Services) {
		parts.Go(func() error {
			if with.dump != "" || name == "readiness" && !with.readiness {
				<-ctx.Done() // the job then runs only to shut down
			}
			if err := run(ctx); ctx.Err() == nil {
				return err
			}
			return nil
		})
	}
	s.stop = sync.OnceFunc(func() {
		cancel()
		if err := parts.Wait(); err != nil {
			t.Errorf("the server stopped with: %v", err)
		}
	})
	t.Cleanup(func() { s.stop(); s.checkSecrets() })
	return s
}

// secret marks text as something that must never get out, and returns it.
func (s *site) secret(text string) string {
	_, _ = s.secrets.Write([]byte(text + "\n"))
	return text
}

func (s *site) checkSecrets() {
	places := map[string]string{"a response or a socket": s.sent.String(), "the log": s.log.String()}
	for _, file := range testkit.Must(filepath.Glob(filepath.Join(s.dir, "slipway.db*"))) {
		places[filepath.Base(file)] = string(testkit.Must(os.ReadFile(file)))
	}
	for secret := range strings.Lines(s.secrets.String()) {
		for place, text := range places {
			if strings.Contains(text, strings.TrimSpace(secret)) {
				s.t.Errorf("the secret %q is in %s", secret, place)
			}
		}
	}
}

// user returns the account of that name, adding it if need be. It has no password, since hashing one is slow.
func (s *site) user(name string, role account.Role) account.User {
	if user, err := s.DB.UserNamed(s.t.Context(), name); err == nil {
		return user
	}
	user := account.User{ID: fleet.NewID(), Name: name, Role: role}
	s.update(func(tx db.Tx) error { return tx.AddUser(s.t.Context(), user, "none", s.Now()) })
	return user
}

func (s *site) update(change func(db.Tx) error) { testkit.Check(s.DB.Update(s.t.Context(), change)) }

var tokenLine = regexp.MustCompile(`token: (\S+)`)

// kubeconfig returns a simulated cluster's kubeconfig, and marks its credential as a secret.
func (s *site) kubeconfig(server *kubesim.Server) string {
	text := string(server.Kubeconfig())
	s.secret(tokenLine.FindStringSubmatch(text)[1])
	return text
}

// imported imports a simulated cluster under its own name.
func (s *site) imported(server *kubesim.Server) fleet.Cluster {
	in := clusters.Import{Name: server.Name, Kubeconfig: fleet.Kubeconfig(s.kubeconfig(server))}
	return testkit.Must(s.Clusters.Import(s.t.Context(), s.user("admin", account.Admin), in))
}

// workload is a simulated Cluster API cluster that Slipway has discovered.
type workload struct {
	*capisim.Cluster
	management *capisim.Management
	id         string
}

// workload adds the cluster prod, at v1.33.5, and imports its management cluster mgmt.
func (s *site) workload(changes ...func(*capisim.ClusterSpec)) workload {
	spec := capisim.ClusterSpec{Name: "prod", Version: "v1.33.5", ControlPlane: 1, Workers: []capisim.Pool{{Name: "general", Replicas: 1}}, CNI: "cilium"}
	for _, change := range changes {
		change(&spec)
	}
	w := workload{management: s.sandbox.AddManagement("mgmt", "v1beta2")}
	w.Cluster = w.management.AddCluster(spec)
	s.kubeconfig(w.Server)
	management := s.imported(w.management.Server)
	s.await("prod to be discovered and checked", func() bool {
		for _, c := range testkit.Must(s.DB.ManagedClusters(s.t.Context(), management.ID)) {
			if c.State == fleet.Stable {
				w.id = c.ID
			}
		}
		return w.id != ""
	})
	return w
}

// requested has the operator ask for v1.34.1, and returns the upgrade's ID.
func (s *site) requested(w workload) string {
	request := testkit.Must(fleet.ParseRequest("v1.34.1", fleet.Images{}, false))
	return testkit.Must(s.Upgrades.Request(s.t.Context(), s.user("operator", account.Operator), w.id, request)).ID
}

// decide has the approver take an action.
func (s *site) decide(id string, action fleet.Action) {
	testkit.Must(s.Upgrades.Decide(s.t.Context(), id, fleet.Decision{Action: action, By: s.user("approver", account.Approver), PlanHash: s.upgrade(id).Plan.Hash()}))
}

func (s *site) upgrade(id string) fleet.Upgrade { return testkit.Must(s.DB.Upgrade(s.t.Context(), id)) }

func (s *site) awaitState(id string, state fleet.UpgradeState) {
	s.t.Helper()
	s.await("the upgrade to be "+string(state), func() bool { return s.upgrade(id).State == state })
}

// audited counts the rows of the audit trail, which every change adds to.
func (s *site) audited() int { return testkit.Must(s.DB.Audit(s.t.Context(), fleet.Query{})).Total }

// announce adds a line to the audit trail.
func (s *site) announce(message string) {
	s.update(func(tx db.Tx) error {
		return tx.Record(s.t.Context(), fleet.Event{At: s.Now(), Actor: fleet.System, Action: "user.note", Message: message})
	})
}

func (s *site) await(what string, done func() bool) {
	s.t.Helper()
	if !testkit.Eventually(waitTimeout, done) {
		s.t.Fatalf("gave up waiting for %s; the log:\n%s", what, &s.log)
	}
}
