package jobs_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	kubewatch "k8s.io/apimachinery/pkg/watch"

	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/testkit"
)

// subject gives the simulation the true state of a cluster, whatever its status says.
type subject interface {
	request() (fleet.Upgrade, error)
	// step advances its controllers by one step. They never advance by themselves.
	step()
	// editOutside makes an outside edit, and describes it. undoing means that the edit reverts a write of Slipway's.
	editOutside(random *rand.Rand, u fleet.Upgrade) (what string, undoing bool)
	// unblock undoes any outside edit that would block the upgrade forever.
	unblock()
	// behind reports whether a phase still has something to replace.
	behind(fleet.PhaseName) bool
	// effects counts the writes that changed anything.
	effects() int
}

var subjects = []struct {
	name string
	make func(*fixture, clusterProblems) subject
}{
	{"Cluster API", func(w *fixture, t clusterProblems) subject {
		return newCAPISubject(w, t, "v1beta2", prod(), fleet.Request{})
	}},
	{"Cluster API v1beta1 with images", func(w *fixture, t clusterProblems) subject {
		return newCAPISubject(w, t, "v1beta1", prod(pinsImage), withImage("ami-"+newVersion))
	}},
	{"ClusterClass", func(w *fixture, t clusterProblems) subject {
		return newCAPISubject(w, t, "v1beta2", prod(fromClass), fleet.Request{})
	}},
	{"external etcd", func(w *fixture, t clusterProblems) subject {
		return newCAPISubject(w, t, "v1beta2", prod(managedEtcd), fleet.Request{Options: fleet.Options{EtcdVersion: "3.5.24"}})
	}},
	{"EKS Anywhere", func(w *fixture, t clusterProblems) subject {
		return newCAPISubject(w, t, "v1beta2", prod(onVSphere), withImage("ubuntu-kube-"+newVersion))
	}},
	{"EKS", func(w *fixture, _ clusterProblems) subject {
		f := w.importEKS(awssim.EKSSpec{Groups: oneGroup, Addons: []awssim.EKSAddon{{Name: "coredns"}}})
		f.eks.Hold(true)
		return eksSubject{f}
	}},
	{"EKS with stale insights and an add-on that goes first", func(w *fixture, _ clusterProblems) subject {
		f := w.importEKS(withOldDNS())
		f.eks.Hold(true)
		f.eks.AgeInsights(20 * time.Hour)
		return eksSubject{f}
	}},
	{"EKS under Terraform", func(w *fixture, _ clusterProblems) subject {
		f := w.importEKS(tagged(withOldDNS(), inTerraform))
		f.eks.Hold(true)
		return terraformSubject{eksSubject{f}}
	}},
}

type capiSubject struct {
	upgradeFixture
	asked     fleet.Request
	namespace string
	plain     bool // nothing owns its groups, or would put an edit of them back

	problems clusterProblems
	dead     string // the worker that was dead before the request
	steps    int
	repaired bool // a second request has been made
}

func newCAPISubject(w *fixture, t clusterProblems, apiVersion string, spec capisim.ClusterSpec, request fleet.Request) subject {
	t.shape(&spec)
	v := w.discover(apiVersion, spec)
	v.cluster.SetTick(time.Hour)
	source := w.named(spec.Name).Source
	s := &capiSubject{upgradeFixture: v, asked: request, namespace: source.Namespace, plain: !spec.ClusterClass && spec.EKSAnywhere == "", problems: t}
	if t.badImage != "" {
		v.cluster.BreakImage(brokenImage)
		s.asked.Images = t.images(spec, source)
	}
	if t.deadWorker {
		s.dead = s.killWorker()
		v.cluster.Step()
		v.cluster.Step() // for the CNI's count
	}
	return s
}

func (s *capiSubject) request() (fleet.Upgrade, error) { return s.try(s.asked) }
func (s *capiSubject) step()                           { s.autoscale(); s.cluster.Step() }
func (s *capiSubject) unblock()                        { s.edit("Cluster", "prod", `{"spec":{"paused":false}}`) }
func (s *capiSubject) effects() int                    { return len(effectsOn(s.management)) }

func (s *capiSubject) edit(kind, name, patch string, values ...any) {
	s.management.Edit(kind, s.namespace, name, fmt.Sprintf(patch, values...))
}

func (s *capiSubject) editOutside(random *rand.Rand, u fleet.Upgrade) (what string, undoing bool) {
	step, progress := u.Plan.Steps[u.Current()], u.Progress[u.Current()]
	controlPlane := s.named("prod").Source.Groups[0].Name
	switch roll := random.IntN(6); {
	case roll == 0:
		s.edit("Cluster", "prod", `{"spec":{"paused":true}}`)
		return "pauses the cluster", false
	case roll == 1:
		s.edit(kindControlPlane, controlPlane, `{"status":{"observedGeneration":%d,"version":%q,"replicas":1,"readyReplicas":1,
			"availableReplicas":1,"updatedReplicas":1,"upToDateReplicas":1,"conditions":[]}}`,
			s.management.Get(kindControlPlane, s.namespace, controlPlane).GetGeneration(), newVersion)
		s.cluster.ForgetStatus()
		return "makes the control plane's status say that all is done", false
	case roll == 2 && s.plain:
		replicas := 1 + random.IntN(2)
		s.edit("MachineDeployment", "prod-b", `{"spec":{"replicas":%d}}`, replicas)
		return fmt.Sprint("scales prod-b to ", replicas), false
	case roll == 3 && s.plain && step.Object.Kind == "MachineDeployment" && progress.Write != "" && progress.State == fleet.StepRunning:
		for _, change := range step.Changes {
			s.set(step.Object.Kind, step.Object.Name, change.Field, change.Old)
		}
		return "undoes the write to " + step.Object.Name, true
	default:
		s.unblock()
		return "ends any pause", false
	}
}

func (s *capiSubject) behind(phase fleet.PhaseName) bool {
	if phase == fleet.PhaseEtcd { // the old members go only after the control plane, so it is the new ones that count
		joined := slices.DeleteFunc(s.cluster.Log(), func(e capisim.Event) bool { return e.Role != "etcd" || e.Type != kubewatch.Added })
		return s.asked.EtcdVersion != "" && len(joined) < 3
	}
	role := map[fleet.PhaseName]string{fleet.PhaseControlPlane: "control-plane", fleet.PhaseWorkers: "worker"}[phase]
	return role != "" && s.has(oldVersion, role)
}

type eksSubject struct{ eksFixture }

func (s eksSubject) request() (fleet.Upgrade, error) { return s.try("1.34", fleet.Options{}) }
func (s eksSubject) step()                           { s.eks.Step(1) }
func (s eksSubject) unblock()                        { s.eks.SetPatching(false) }

// effects leaves out the updates that failed, since a retry is meant to make those again.
func (s eksSubject) effects() int {
	return len(slices.DeleteFunc(s.eks.Updates(), func(u awssim.EKSUpdate) bool { return u.Status == "Failed" }))
}

func (s eksSubject) editOutside(random *rand.Rand, _ fleet.Upgrade) (what string, undoing bool) {
	switch roll := random.IntN(5); {
	case roll == 0:
		s.eks.SetPatching(true)
		return "has AWS patch the cluster", false
	case roll == 1:
		failing := []awssim.EKSResource{theControlPlane, theDNS, theGroup}[random.IntN(3)]
		s.eks.FailNext(failing, "InternalFailure")
		return fmt.Sprintf("dooms the next update of %+v", failing), false
	case roll == 2 && len(s.eks.Updates()) == 0:
		s.unblock()
		s.eks.ConsoleUpdate(theControlPlane, "1.34")
		return "updates the control plane in the console", false
	default:
		s.unblock()
		return "ends any patching", false
	}
}

func (s eksSubject) behind(phase fleet.PhaseName) bool {
	of, known := map[fleet.PhaseName]awssim.EKSResource{
		fleet.PhaseEarlyAddons: theDNS, fleet.PhaseControlPlane: theControlPlane, fleet.PhaseAddons: theDNS, fleet.PhaseWorkers: theGroup,
	}[phase]
	return known && !slices.ContainsFunc(s.eks.Updates(), func(u awssim.EKSUpdate) bool { return u.Resource == of && u.Status == "Successful" })
}

// terraformSubject has one apply make every change, in its own order, from the moment that Slipway asks for the first.
type terraformSubject struct{ eksSubject }

func (s terraformSubject) step() {
	s.eksSubject.step()
	all := testkit.Must(s.DB.Upgrades(s.ctx(), fleet.Query{})).Items
	switch updates := s.eks.Updates(); {
	case len(all) == 0 || !all[0].Begun():
	case len(updates) == 0:
		s.eks.ConsoleUpdate(theControlPlane, "1.34")
	case len(updates) == 1 && updates[0].Status == "Successful":
		s.eks.ConsoleUpdate(theDNS, newDNS)
		s.eks.ConsoleUpdate(theGroup, "1.34")
	}
}

func (s terraformSubject) editOutside(*rand.Rand, fleet.Upgrade) (what string, undoing bool) {
	return "leaves it to the apply", false
}
