package jobs_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"slipway/internal/fleet"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/selector"
	"slipway/internal/testkit"
)

// hasCatalog lets a rollout name only a minor, and gives soaks and windows the timer that they run on.
func hasCatalog(w *fixture) {
	w.options.Upgrades.Resync = 100 * time.Millisecond
	for _, version := range []string{"v1.32.9", oldVersion, newVersion} {
		w.Rules.Catalog = append(w.Rules.Catalog, fleet.CatalogEntry{
			Version: parsed(version), Images: map[string]string{"aws": "ami-" + version, "vsphere": "ubuntu-kube-" + version},
		})
	}
}

// rolloutFixture is simulated clusters under one management cluster, and a rollout of them.
type rolloutFixture struct {
	*fixture
	management *capisim.Management
	simulated  map[string]*capisim.Cluster
	id         string
}

// in returns a small cluster with the label "wave".
func in(wave, name string, traits ...func(*capisim.ClusterSpec)) capisim.ClusterSpec {
	spec := prod(traits...)
	spec.Name, spec.Labels, spec.Workers = name, map[string]string{"wave": wave}, spec.Workers[:1]
	return spec
}

func (w *fixture) gather(specs ...capisim.ClusterSpec) *rolloutFixture {
	w.t.Helper()
	c := &rolloutFixture{fixture: w, management: w.sandbox.AddManagement("mgmt", "v1beta2"), simulated: map[string]*capisim.Cluster{}}
	for _, spec := range specs {
		c.simulated[spec.Name] = c.management.AddCluster(spec)
	}
	w.imported(c.management.Server)
	w.await("every cluster to answer", func() bool {
		return testkit.Must(w.DB.Clusters(w.ctx(), fleet.Query{State: string(fleet.Stable), ClusterID: w.named("mgmt").ID, Limit: 1})).Total == len(specs)
	})
	return c
}

// waves returns a wave for each value of the label, all with one concurrency.
func waves(concurrency int, labels ...string) (all []fleet.WaveSpec) {
	for _, label := range labels {
		all = append(all, fleet.WaveSpec{Selector: selector.Selector("wave=" + label), Concurrency: concurrency})
	}
	return all
}

func (c *rolloutFixture) preview(request fleet.RolloutRequest) *rolloutFixture {
	c.t.Helper()
	if request.Version == "" {
		request.Version = "1.34"
	}
	c.id = testkit.Must(c.rollouts.Request(c.ctx(), operator, request)).ID
	testkit.Must(c.rollouts.AwaitPreview(c.ctx(), c.id, waitTimeout))
	return c
}

func (c *rolloutFixture) launch(waves []fleet.WaveSpec) *rolloutFixture {
	c.t.Helper()
	c.preview(fleet.RolloutRequest{Waves: waves}).decide(fleet.Approve)
	return c
}

func (c *rolloutFixture) rollout() fleet.Rollout { return testkit.Must(c.DB.Rollout(c.ctx(), c.id)) }

func (c *rolloutFixture) try(d fleet.Decision) error {
	d.PlanHash = c.rollout().PlanHash
	_, err := c.rollouts.Decide(c.ctx(), c.id, d)
	return err
}

func (c *rolloutFixture) decide(action fleet.Action) {
	testkit.Check(c.try(fleet.Decision{Action: action, By: approver}))
}

func (c *rolloutFixture) skip(name string) {
	testkit.Check(c.try(fleet.Decision{Action: fleet.Skip, By: operator, ClusterID: c.member(name).ClusterID, Reason: "known"}))
}

func (c *rolloutFixture) member(name string) *fleet.Member {
	members := c.rollout().Members
	return members[slices.IndexFunc(members, func(m *fleet.Member) bool { return m.ClusterName == name })]
}

// upgradeOf returns a member's current upgrade.
func (c *rolloutFixture) upgradeOf(name string) upgradeFixture {
	return upgradeFixture{c.fixture, c.management, c.simulated[name], c.member(name).UpgradeID}
}

func (c *rolloutFixture) awaitRollout(state fleet.UpgradeState, words string) (r fleet.Rollout) {
	c.t.Helper()
	defer func() {
		if c.t.Failed() {
			c.t.Logf("the rollout is %s: %s", r.State, r.Status)
		}
	}()
	c.await(fmt.Sprintf("the rollout to be %s and say %q", state, words), func() bool {
		r = c.rollout()
		reached := r.State == state && strings.Contains(r.Status, words)
		if !reached && (r.State.Final() || r.State == fleet.NeedsAttention) {
			c.t.Fatal("the rollout has stopped short")
		}
		return reached
	})
	return r
}

// requireWritten goes by what the management cluster has seen, in the order of each cluster's first write.
func (c *rolloutFixture) requireWritten(want ...string) {
	c.t.Helper()
	var written []string
	for _, w := range c.management.Writes() {
		if name, _, _ := strings.Cut(w.Name, "-"); !slices.Contains(written, name) {
			written = append(written, name)
		}
	}
	requireEqual(c.t, "the clusters that were written to", written, want)
}
