package jobs_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"slipway/cmd/slipway/wiring"
	"slipway/internal/fleet"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/testkit"
	"slipway/jobs/clusters"
	"slipway/jobs/upgrades"
)

// clusterProblems lists the problems of a simulated Cluster API cluster. Unlike network faults, they never end by themselves.
type clusterProblems struct {
	deadWorker bool // from before the request
	autoscaled bool
	badImage   fleet.PhaseName // the first phase whose new machines never join, or ""

	// How far the first plan gets, in percent, before a worker dies and before someone cancels it. Zero means never.
	death, cancel int
}

// problemsOf has its own random source, so that adding a problem does not change any seed's network faults.
func problemsOf(seed int) clusterProblems {
	random := rand.New(rand.NewPCG(uint64(seed), 1))
	sometimes := func() int { return max(0, random.IntN(250)-150) }
	return clusterProblems{
		deadWorker: random.IntN(3) == 0, autoscaled: random.IntN(3) == 0,
		badImage: []fleet.PhaseName{"", "", fleet.PhaseControlPlane, fleet.PhaseWorkers}[random.IntN(4)],
		death:    sometimes(), cancel: sometimes(),
	}
}

const joiningImage, brokenImage = "ubuntu-kube-" + newVersion, "broken-kube-" + newVersion

func (t clusterProblems) shape(spec *capisim.ClusterSpec) {
	spec.Workers[1].Autoscaled = t.autoscaled
	if t.death > 0 { // a group with no healthy Node left counts as a failed roll
		spec.Workers[0].Replicas = 2
	}
	if t.badImage != "" && spec.EKSAnywhere == "" {
		spec.TemplateKind, spec.Image = "VSphereMachineTemplate", "ubuntu-kube-"+oldVersion
	}
}

// images returns those of the first request. A ClusterClass has one variable for all its groups.
func (t clusterProblems) images(spec capisim.ClusterSpec, source fleet.Source) fleet.Images {
	if t.badImage == fleet.PhaseControlPlane || spec.ClusterClass {
		return fleet.Images{Default: brokenImage}
	}
	return fleet.Images{Default: joiningImage, Workers: map[string]string{source.Groups[1].Name: brokenImage}}
}

// injectDueProblem injects the problems that are due, and reports whether there was one.
func (s *simulation) injectDueProblem() bool {
	capi, ok := s.subject.(*capiSubject)
	if !ok || !s.upgrade.Begun() || s.upgrade.State.Final() {
		return false
	}
	due := func(percent *int) bool {
		now := *percent > 0 && s.upgrade.Current() >= *percent*len(s.upgrade.Plan.Steps)/100
		if now {
			*percent = 0
		}
		return now
	}
	switch {
	case due(&capi.problems.death):
		s.note("a worker dies: " + capi.killWorker())
		s.mayWaive = true
	case due(&capi.problems.cancel):
		s.decide(fleet.Cancel)
	default:
		return false
	}
	return true
}

// resolveAsUser plays a user who finds an upgrade stuck or cancelled, and uses only the actions that Slipway offers.
// It reports whether the user has just made their first new request.
func (s *simulation) resolveAsUser() bool {
	capi, ok := s.subject.(*capiSubject)
	abandoned := s.upgrade.State.Final()
	if !ok || !abandoned && !capi.cluster.HasBrokenMachine() {
		return false
	}
	if strings.HasPrefix(s.upgrade.Status, "Waiting") { // time that passed between preflight and the write would only bring another preflight
		s.skew.Add(int64(upgrades.DefaultStallAfter / 10))
	}
	if s.missedEvents {
		s.note("Slipway restarts, which makes up for the events that its watches lost")
		s.restart()
		s.missedEvents = false
	}
	if abandoned && capi.halfUpgraded() {
		s.require(testkit.Eventually(s.waitTimeout, func() bool {
			return slices.ContainsFunc(s.named("prod").Warnings, func(w fleet.Warning) bool { return w.Check == fleet.CheckRoll })
		}), "promise 11: the cluster is half upgraded, with no upgrade behind it and no warning")
	}

	var repair fleet.Repair
	offered := func() (ok bool) { repair, ok = s.upgrade.Repair(s.named("prod"), s.Now()); return ok }
	switch {
	case abandoned && capi.halfUpgraded(), s.upgrade.Stalled() && s.upgrade.Written(): // before its first write, the way on is to retry
		s.require(testkit.Eventually(s.waitTimeout, offered), "promise 10: the upgrade is %s, and Slipway offers no way on: %s", s.upgrade.State, s.upgrade.Status)
	case !abandoned:
		return false
	}
	first := !capi.repaired
	u, err := capi.requestRepair(repair)
	if s.note("someone requests the rest: " + errorText(err)); err != nil {
		return false
	}
	s.upgrade, s.spare = u, s.subject.effects()
	return first
}

func errorText(err error) string {
	if err == nil {
		return "accepted"
	}
	return err.Error()
}

func (s *capiSubject) killWorker() string {
	node := s.cluster.Nodes("a")[0] // the oldest, since nothing but a MachineHealthCheck gets a roll past a new one that dies
	s.cluster.StopKubelet(node, true)
	return node
}

// autoscale scales more often than a new machine can boot.
func (s *capiSubject) autoscale() {
	if s.steps++; s.problems.autoscaled && s.steps%3 == 0 {
		s.cluster.Scale("b", 1+s.steps%2)
	}
}

func (s *capiSubject) halfUpgraded() bool {
	return s.has("v1.34.", "control-plane", "worker") && s.has(oldVersion, "control-plane", "worker")
}

func (s *capiSubject) has(version string, roles ...string) bool {
	return slices.ContainsFunc(roles, func(role string) bool {
		return slices.ContainsFunc(s.cluster.Versions()[role], func(v string) bool { return strings.HasPrefix(v, version) })
	})
}

// requestRepair requests the offered repair, with the good image. If none is offered, it requests the whole upgrade again.
func (s *capiSubject) requestRepair(repair fleet.Repair) (fleet.Upgrade, error) {
	request := s.asked
	if repair.Version != "" {
		request = testkit.Must(fleet.ParseRequest(repair.Version, request.Images, false))
		request.Supersedes = repair.Supersedes
	}
	if s.problems.badImage != "" {
		request.Images = fleet.Images{Default: joiningImage}
	}
	u, err := s.try(request)
	s.repaired = s.repaired || err == nil
	return u, err
}

func TestTheSimulationGetsThroughEachTrouble(t *testing.T) {
	t.Parallel()
	for name, wrong := range map[string]clusterProblems{
		"a dead worker and an autoscaler":   {deadWorker: true, autoscaled: true},
		"a worker that dies on the way":     {death: 20},
		"a bad image for the control plane": {badImage: fleet.PhaseControlPlane},
		"a bad image, and a cancel":         {badImage: fleet.PhaseWorkers, cancel: 55},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSimulation(t, 0, wrong, inLockstep)
			if s.run(); s.broken != "" || s.upgrade.State != fleet.Succeeded || s.subject.(*capiSubject).repaired != (wrong.badImage != "") {
				t.Errorf("the upgrade is %s. %s\n%s", s.upgrade.State, s.broken, strings.Join(s.history, "\n"))
			}
		})
	}
}

// In 32 the first write gets no answer, and its roll gets stuck. In 57 and 98 a repair gets an old list, which lacks the Machine to mark.
func TestTheSimulationOfRepairsWithFaults(t *testing.T) {
	t.Parallel()
	for _, seed := range []int{32, 57, 98} {
		simulate(t, seed)
	}
}

// noBaselineDriver has health gates that ignore the baseline.
type noBaselineDriver struct{ upgrades.Driver }

func (d noBaselineDriver) Observe(ctx context.Context, t fleet.Target, step fleet.Step) (fleet.Observation, error) {
	step = step.Tolerating(nil, nil)
	return d.Driver.Observe(ctx, t, step)
}

func TestTheSimulationCatchesADeadEnd(t *testing.T) {
	t.Parallel()
	s := newSimulation(t, 0, clusterProblems{deadWorker: true}, inLockstep)
	s.drivers[fleet.CAPI] = noBaselineDriver{s.drivers[fleet.CAPI]}
	s.run()
	requireWords(t, s.broken, "promise 10")
}

// alwaysDoneDiscoverer reports every group as done with its roll, and level with its control plane.
type alwaysDoneDiscoverer struct{ clusters.Discoverer }

func (d alwaysDoneDiscoverer) WatchClusters(ctx context.Context, management fleet.Target, report func(fleet.Listing) error) error {
	return d.Discoverer.WatchClusters(ctx, management, func(listing fleet.Listing) error {
		listing.Sources = slices.Clone(listing.Sources)
		for i := range listing.Sources {
			groups := slices.Clone(listing.Sources[i].Groups)
			for j := range groups {
				groups[j].Version, groups[j].Unfinished = groups[0].Version, ""
			}
			listing.Sources[i].Groups = groups
		}
		return report(listing)
	})
}

func TestTheSimulationCatchesAFalseCalm(t *testing.T) {
	t.Parallel()
	s := newSimulation(t, 0, clusterProblems{cancel: 50}, func(w *fixture) {
		inLockstep(w)
		w.wrap(func(o *wiring.Options) { o.Clusters.Discoverer = alwaysDoneDiscoverer{o.Clusters.Discoverer} })
	})
	s.waitTimeout = time.Second
	s.run()
	requireWords(t, s.broken, "promise 11")
}
