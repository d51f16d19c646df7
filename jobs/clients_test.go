package jobs_test

import (
	"context"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"slipway/cmd/slipway/wiring"
	"slipway/internal/aws"
	"slipway/internal/fleet"
	"slipway/internal/sandbox"
	"slipway/internal/testkit"
	"slipway/jobs/clusters"
)

// countRequests counts the requests to the sandbox that match, from now on.
func (w *fixture) countRequests(match func(sandbox.Request) bool) *atomic.Int64 {
	count := new(atomic.Int64)
	w.sandbox.Intercept(func(reply http.ResponseWriter, r sandbox.Request, serve func(http.ResponseWriter)) {
		if match(r) {
			count.Add(1)
		}
		serve(reply)
	})
	return count
}

var discoveryPath = regexp.MustCompile(`/apis(/[^/]+/[^/]+)?$`)

func TestAnObservationRepeatsNoDiscoveryAndReadsEveryObjectAgain(t *testing.T) {
	t.Parallel()
	for name, request := range map[string]func(*fixture) upgradeFixture{
		"Cluster API": func(w *fixture) upgradeFixture {
			return w.request("v1beta2", prod(pinsImage, managedEtcd), withImage("ami-"+newVersion))
		},
		"EKS Anywhere": func(w *fixture) upgradeFixture {
			return w.request("v1beta1", prod(onVSphere, managedEtcd), newVSphereImage)
		},
	} {
		t.Run(name, func(t *testing.T) {
			v := request(newFixture(t))
			checksByHand(v.fixture)
			v.restart()
			c, steps := v.named("prod"), v.upgrade().Plan.Steps
			observeAll := func() {
				for _, step := range steps {
					testkit.Must(v.drivers[c.Kind].Observe(v.ctx(), testkit.Must(v.clusters.Target(v.ctx(), c)), step))
				}
			}
			observeAll()
			var machineLists atomic.Int64
			discoveries := v.countRequests(func(r sandbox.Request) bool {
				if r.Name == "GET machinedeployments" {
					machineLists.Add(1)
				}
				return discoveryPath.MatchString(r.URL.Path)
			})
			observeAll()
			requireEqual(t, "discovery requests", discoveries.Load(), 0)
			requireEqual(t, "each observation lists the MachineDeployments", machineLists.Load() >= int64(len(steps)), true)
		})
	}
}

// renewingAuthenticator counts the sign-ins, and takes its tokens from a cloud that the test can replace, as if they had expired.
type renewingAuthenticator struct {
	clusters.Authenticator
	signIns atomic.Int64
	cloud   atomic.Pointer[aws.Cloud]
}

func (a *renewingAuthenticator) install(w *fixture) {
	a.cloud.Store(w.options.Cloud)
	w.wrap(func(o *wiring.Options) { a.Authenticator, o.Clusters.Authenticator = o.Clusters.Authenticator, a })
}

func (a *renewingAuthenticator) SignIn(ctx context.Context, c fleet.Cluster, kubeconfig fleet.Kubeconfig) (fleet.Target, error) {
	a.signIns.Add(1)
	t, err := a.Authenticator.SignIn(ctx, c, kubeconfig)
	t.Token = renewingTokens{t.Token, a, aws.Login{Cluster: t.Destination.ClusterName}}
	return t, err
}

type renewingTokens struct {
	fleet.TokenSource
	from  *renewingAuthenticator
	login aws.Login
}

func (r renewingTokens) Token(ctx context.Context) (string, error) {
	return r.from.cloud.Load().Token(ctx, fleet.Scope{}, r.login)
}

func TestAnImportSignsInOnce(t *testing.T) {
	authenticator := new(renewingAuthenticator)
	newFixture(t, checksByHand, authenticator.install).importEKS(small)
	requireEqual(t, "sign-ins", authenticator.signIns.Load(), 1)
}

func TestANewTokenHasNoManagementClusterListedAgain(t *testing.T) {
	authenticator := new(renewingAuthenticator)
	w := newFixture(t, authenticator.install)
	management := w.sandbox.AddManagement("mgmt", "v1beta2")
	management.AddCluster(smallCluster("prod"))
	id := w.importConfirmed(clusters.Import{Name: "mgmt", Kubeconfig: w.aws.EKSKubeconfig(management.Server, "mgmt", "eu-west-1", "")}).ID
	w.awaitCluster("prod", fleet.Stable)

	var tokens sync.Map
	lists := w.countRequests(func(r sandbox.Request) bool {
		tokens.Store(r.Header.Get("Authorization"), true)
		return r.Name == "GET machines" && !strings.Contains(r.URL.RawQuery, "slipway-probe")
	})
	token := func(cloud *aws.Cloud) string {
		return testkit.Must(cloud.Token(w.ctx(), fleet.Scope{}, aws.Login{Cluster: "mgmt"}))
	}
	if !testkit.Eventually(waitTimeout, func() bool { // a token has the second in which it was signed
		authenticator.cloud.Store(aws.NewAt(w.aws.URL, aws.Config{Regions: []string{"eu-west-1"}}))
		return token(authenticator.cloud.Load()) != token(w.options.Cloud)
	}) {
		t.Fatal("the token does not change")
	}
	testkit.Check(w.clusters.Reconcile(w.ctx(), id))
	// Whichever watch is running by now has to report this.
	management.AddCluster(smallCluster("next"))
	w.awaitCluster("next", fleet.Stable)

	_, used := tokens.Load("Bearer " + token(authenticator.cloud.Load()))
	requireEqual(t, "the new token is in use", used, true)
	requireEqual(t, "lists and watches of Machines", lists.Load(), 0)
}

// forgetRecorder notes which clients are dropped.
type forgetRecorder struct {
	clusters.Inspector
	forgotten *sync.Map
}

func (f forgetRecorder) Forget(key fleet.ClientKey) {
	f.forgotten.Store(key, true)
	f.Inspector.Forget(key)
}

func TestTheClientsOfARemovedManagementClusterAndOfItsClustersAreDropped(t *testing.T) {
	forgotten := new(sync.Map)
	w := newFixture(t, func(w *fixture) {
		w.wrap(func(o *wiring.Options) { o.Clusters.Inspector = forgetRecorder{o.Clusters.Inspector, forgotten} })
	})
	w.discover("v1beta2", smallCluster("prod"))
	c := w.named("prod")
	keys := []fleet.ClientKey{{ClusterID: c.ManagementID}, {ClusterID: c.ID, Secret: true}}
	dropped := func(key fleet.ClientKey) bool { _, ok := forgotten.Load(key); return ok }
	requireEqual(t, "a client in use is dropped", slices.ContainsFunc(keys, dropped), false)

	testkit.Must(w.clusters.Remove(w.ctx(), admin, c.ManagementID))
	for _, key := range keys {
		testkit.Check(w.clusters.Reconcile(w.ctx(), key.ClusterID))
		requireEqual(t, "the client is dropped", dropped(key), true)
	}
}
