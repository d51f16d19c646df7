//go:build e2e

package e2e

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"slipway/handlers/api"
	"slipway/internal/e2e/binary"
	"slipway/internal/testkit"
)

// operator upgrades one cluster through the JSON API of a Slipway of its own.
type operator struct {
	binary.Program
	slipway binary.Binary
	flags   []string // of slipway serve
	server  *binary.Server
	cluster api.Cluster
	upgrade api.Upgrade // as last seen
}

// newOperator imports the management cluster, and waits until the named cluster is discovered.
func newOperator(t *testing.T, kubeconfig []byte, name string, flags ...string) *operator {
	t.Helper()
	return operatorOf(binary.New(t), kubeconfig, name, flags...)
}

func operatorOf(slipway binary.Binary, kubeconfig []byte, name string, flags ...string) *operator {
	slipway.T.Helper()
	o := &operator{slipway: slipway, flags: flags}
	o.server = o.slipway.Start(append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)
	o.Program = o.slipway.AdminOf(o.server)
	binary.Call[struct{}](o.Program, http.StatusCreated, "POST /clusters", encode(map[string]string{"name": "management", "kubeconfig": string(kubeconfig)}))
	o.cluster = o.discovered(name)
	return o
}

// startAgain starts a server that was killed, at the same address.
func (o *operator) startAgain() {
	o.T.Helper()
	o.server = o.slipway.Start(append([]string{"serve", "--listen", o.server.Address()}, o.flags...)...)
}

func (o *operator) discovered(name string) (c api.Cluster) {
	o.T.Helper()
	await(o.T, "the discovery of "+name, func() bool {
		found := binary.Call[api.List[api.Cluster]](o.Program, http.StatusOK, "GET /clusters?q="+name, "").Items
		if len(found) == 1 {
			c = found[0]
		}
		return c.State == "stable" && c.WhyNotUpgradable == ""
	})
	return c
}

// refused returns why a request is bad.
func (o *operator) refused(request api.UpgradeRequest) string {
	o.T.Helper()
	return binary.Call[struct{ Detail string }](o.Program, http.StatusUnprocessableEntity, "POST /clusters/"+o.cluster.ID+"/upgrades", encode(request)).Detail
}

// begin requests an upgrade and approves it. Until the next read, o.upgrade is the answer to the request.
func (o *operator) begin(request api.UpgradeRequest) {
	o.T.Helper()
	o.request(request)
	requireWrites(o.T, o.cluster.Name)
	o.approve()
}

func (o *operator) request(request api.UpgradeRequest) {
	o.T.Helper()
	o.upgrade = binary.Call[api.Upgrade](o.Program, http.StatusCreated, "POST /clusters/"+o.cluster.ID+"/upgrades", encode(request))
}

func (o *operator) approve() {
	o.T.Helper()
	binary.Call[struct{}](o.Program, http.StatusOK, "POST /upgrades/"+o.upgrade.ID+"/approve", encode(api.Decision{PlanHash: o.upgrade.PlanHash, Reason: "nobody else is here"}))
}

func (o *operator) read() api.Upgrade {
	o.T.Helper()
	o.upgrade = binary.Call[api.Upgrade](o.Program, http.StatusOK, "GET /upgrades/"+o.upgrade.ID, "")
	return o.upgrade
}

// follow reads the upgrade until done says so. It fails if the upgrade stops first, which a stall does not.
func (o *operator) follow(what string, done func(api.Upgrade) bool) {
	o.T.Helper()
	await(o.T, what, func() bool {
		last := o.upgrade.WaitingFor
		if o.read().WaitingFor != last {
			o.T.Log(o.upgrade.WaitingFor + o.upgrade.Outcome)
		}
		reached := done(o.upgrade)
		if !reached && o.upgrade.State != "running" && !o.upgrade.Stalled {
			o.T.Fatalf("before %s, the upgrade is %s: %s", what, o.upgrade.State, o.upgrade.WaitingFor+o.upgrade.Outcome)
		}
		return reached
	})
}

// waitsFor follows the upgrade until it says that it waits for something.
func (o *operator) waitsFor(text string) {
	o.T.Helper()
	o.follow("a wait for "+text, func(u api.Upgrade) bool { return strings.Contains(u.WaitingFor, text) })
}

// needsAttention follows the upgrade until it stops, and says why with this text.
func (o *operator) needsAttention(text string) {
	o.T.Helper()
	o.follow("a stop for "+text, func(u api.Upgrade) bool { return u.State == "needs-attention" && strings.Contains(u.WaitingFor, text) })
}

// succeeds follows the upgrade to its end, which it must reach by these phases.
func (o *operator) succeeds(phases ...string) {
	o.T.Helper()
	o.follow("its success", func(u api.Upgrade) bool { return u.State == "succeeded" })
	if !slices.EqualFunc(o.upgrade.Phases, phases, func(p api.Phase, name string) bool { return p.Name == name && p.State == "done" }) {
		o.T.Errorf("the phases are %+v, want %q done", o.upgrade.Phases, phases)
	}
}

// await polls slowly enough to leave the processor to the controllers.
func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for poll, deadline := time.Tick(250*time.Millisecond), time.After(12*time.Minute); !done(); {
		select {
		case <-poll:
		case <-deadline:
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func encode[T any](v T) string { return string(testkit.Must(json.Marshal(v))) }
