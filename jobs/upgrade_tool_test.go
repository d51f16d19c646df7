package jobs_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"slipway/internal/eksa"
	"slipway/internal/fleet"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/testkit"
)

const (
	kindTemplate = "AWSMachineTemplate"
	helmMarks    = `{"metadata": {"labels": {"app.kubernetes.io/managed-by": "Helm"}, "annotations": {"meta.helm.sh/release-name": "prod"}}}`
	argoMarks    = `{"metadata": {"labels": {"app.kubernetes.io/instance": "prod"}, "managedFields": [{"manager": "argocd-controller"}]}}`
)

func managedBy(tool fleet.Tool) func(*fixture) {
	return func(w *fixture) { w.Rules.ManagedBy = fleet.ManagedBy{{Tool: tool}} }
}

// ownedBy marks the cluster's topmost object, and waits until discovery names the tool.
func (v upgradeFixture) ownedBy(tool fleet.Tool, marks string) upgradeFixture {
	v.t.Helper()
	kind := "Cluster"
	if v.named("prod").Kind == eksa.Kind {
		kind = kindAnywhere
	}
	v.management.Edit(kind, "default", "prod", marks)
	v.awaitSource("the tool", func(s fleet.Source) bool { return s.Tool == tool })
	return v
}

// renamed returns a step's YAML as a chart would render it: each template is named by a checksum of its own.
func renamed(plan fleet.Plan, step fleet.Step) fleet.Step {
	for _, made := range plan.Steps {
		if made.Copies() {
			step.Commit = strings.ReplaceAll(step.Commit, made.Object.Name, made.CopyOf.Name+"-5f3c9e1d")
		}
	}
	return step
}

func (v upgradeFixture) awaitAsk(i int) {
	v.t.Helper()
	v.awaitUpgrade(fmt.Sprint("the change of step ", i), func(u fleet.Upgrade) bool { return u.Progress[i].AwaitsCommit })
}

// release plays a person with a chart: templates arrive together with the change that refers to them, when the first is asked for.
func (v upgradeFixture) release() {
	v.t.Helper()
	plan, first := v.upgrade().Plan, 0
	for i, step := range plan.Steps {
		if step.Copies() {
			continue
		}
		if step.Tool != "" {
			v.awaitAsk(first)
			for _, each := range plan.Steps[first : i+1] {
				v.sync(renamed(plan, each))
			}
		}
		first = i + 1
	}
}

func TestAChartThatNamesItsOwnTemplatesGoesUp(t *testing.T) {
	inBothVersions(t, func(t *testing.T, apiVersion string) {
		etcdImage := fleet.Request{Images: fleet.Images{Default: "ami-" + newVersion, Etcd: "ami-etcd"}}
		for name, c := range map[string]struct {
			spec    capisim.ClusterSpec
			request fleet.Request
			rolls   []string
		}{
			"plain":        {prod(pinsImage), withImage("ami-" + newVersion), []string{"control-plane", "a", "b"}},
			"hand-off":     {prod(pinsImage, managedEtcd), etcdImage, []string{"etcd", "control-plane", "a", "b"}},
			"EKS Anywhere": {prod(onVSphere), newVSphereImage, []string{"control-plane", "a", "b"}},
		} {
			t.Run(name, func(t *testing.T) {
				v := newFixture(t, resyncs).discover(apiVersion, c.spec).ownedBy(fleet.Helm, helmMarks).submit(c.request)
				v.decide(fleet.Approve)
				v.release()
				v.requireSuccess(nil)
				v.requireEarly()
				v.requireRolls(c.rolls...)
			})
		}
	})
}

func TestAStuckControlPlaneIsRepairedThroughTheConfigsTool(t *testing.T) {
	stuck := newFixture(t, resyncs, managedBy(fleet.Helm)).request("v1beta2", prod(pinsImage), withImage(badImage))
	stuck.cluster.BreakImage("bad")
	stuck.decide(fleet.Approve)
	stuck.syncWhenAsked(0, 2)
	stuck.awaitStatus("has no Node")

	v := stuck.submit(fleet.Request{Images: fleet.Images{Default: goodImage}, Supersedes: stuck.id})
	v.decide(fleet.Approve)
	v.release()
	v.awaitState(fleet.Succeeded)
	requireEqual(t, "the writes", v.writes(), []string{"patch machines"})
}

// resyncs has the runner find what no watch covers, such as a template under a name that it does not know.
func resyncs(w *fixture) { w.options.Upgrades.Resync = 20 * w.options.EKSPoll }

// underHelm returns an approved upgrade that asks for the control plane's template, with that step and the roll's.
func underHelm(t *testing.T, request fleet.Request) (v upgradeFixture, made, roll fleet.Step) {
	v = newFixture(t, resyncs).discover("v1beta2", prod(pinsImage)).ownedBy(fleet.Helm, helmMarks).submit(request)
	v.decide(fleet.Approve)
	v.awaitAsk(0)
	plan := v.upgrade().Plan
	return v, renamed(plan, plan.Steps[0]), renamed(plan, plan.Steps[1])
}

func TestATemplateWithAnotherImageIsNamedWhicheverStepFindsIt(t *testing.T) {
	for step := range 2 {
		t.Run(fmt.Sprint(step), func(t *testing.T) {
			v, made, roll := underHelm(t, withImage("ami-"+newVersion))
			v.cluster.Freeze(true)
			if step == 1 {
				v.sync(v.upgrade().Plan.Steps[0])
				v.awaitAsk(1)
			}
			wrong, wrongRoll := made, roll
			wrong.Commit = strings.NewReplacer("5f3c9e1d", "wrong", "ami-"+newVersion, "ami-other").Replace(made.Commit)
			wrongRoll.Commit = strings.ReplaceAll(roll.Commit, "5f3c9e1d", "wrong")
			v.sync(wrongRoll)
			v.awaitStatus("it does not exist", "-wrong")
			v.sync(wrong)
			u := v.awaitState(fleet.NeedsAttention)
			requireWords(t, u.Status, kindTemplate+" "+made.CopyOf.Name+"-wrong", "ami-other", "ami-"+newVersion)
			requireEqual(t, "the step", u.Current(), step)

			v.sync(made)
			v.sync(roll)
			v.cluster.Freeze(false)
			v.decide(fleet.Retry)
			v.awaitAsk(3)
		})
	}
}

func imageAlone() fleet.Request {
	return fleet.Request{Version: parsed(oldVersion), Images: fleet.Images{ControlPlane: "ami-patched-" + oldVersion}}
}

func TestARollOntoAChartsTemplateIsNotDoneBeforeItsMachinesAreReplaced(t *testing.T) {
	v, made, roll := underHelm(t, imageAlone())
	v.cluster.Freeze(true)
	v.sync(made)
	v.sync(roll)
	v.awaitUpgrade("the gate to hold", func(u fleet.Upgrade) bool { return u.Progress[1].State != fleet.StepPending })
	requireEqual(t, "the roll", v.upgrade().Progress[1].State, fleet.StepRunning)
	v.cluster.Freeze(false)
	v.awaitState(fleet.Succeeded)
	v.requireRolls("control-plane")
}

// observe judges one step now, whatever the runner is at.
func (v upgradeFixture) observe(i int) fleet.Observation {
	u := v.upgrade()
	c := v.Rules.ManagedBy.Resolve(testkit.Must(v.DB.Cluster(v.ctx(), u.ClusterID)))
	driver, target := v.drivers[c.Kind], testkit.Must(v.clusters.Target(v.ctx(), c))
	return testkit.Must(driver.Observe(v.ctx(), target, u.Step(i)))
}

// recreate gives the old template the image under its own name, as a forced sync does.
func (v upgradeFixture) recreate(made fleet.Step) {
	made.Commit = strings.ReplaceAll(made.Commit, "-5f3c9e1d", "")
	old := v.management.Get(kindTemplate, "default", made.CopyOf.Name)
	made.CopyOf.Name += "-spare"
	v.sync(fleet.Step{CopyOf: fleet.Ref{Kind: kindTemplate, Namespace: "default", Name: old.GetName()},
		Commit: fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {namespace: default, name: %s}}", old.GetAPIVersion(), kindTemplate, made.CopyOf.Name)})
	v.management.Delete(kindTemplate, "default", old.GetName())
	v.sync(made)
}

func TestAnImageUnderTheOldNameCountsOnlyWithANewVersion(t *testing.T) {
	t.Run("with one", func(t *testing.T) {
		v, made, _ := underHelm(t, withImage("ami-"+newVersion))
		v.recreate(made)
		v.set(kindControlPlane, "prod-cp", "spec.version", newVersion)
		v.awaitAsk(3)
		v.requireRolls("control-plane")
	})
	t.Run("without, since nothing rolls", func(t *testing.T) {
		v, made, _ := underHelm(t, imageAlone())
		v.recreate(made)
		requireEqual(t, "the verdicts", []fleet.Verdict{v.observe(0).Verdict, v.observe(1).Verdict}, []fleet.Verdict{fleet.NotStarted, fleet.NotStarted})
	})
}

func TestDiscoveryKnowsArgoCD2ByItsFieldManager(t *testing.T) {
	for name, spec := range map[string]capisim.ClusterSpec{"plain": prod(), "EKS Anywhere": prod(onVSphere)} {
		t.Run(name, func(t *testing.T) {
			request := fleet.Request{}
			if spec.EKSAnywhere != "" {
				request = newVSphereImage
			}
			v := newFixture(t).discover("v1beta2", spec).ownedBy(fleet.ArgoCD, argoMarks).submit(request)
			requireEqual(t, "the plan's tool", v.upgrade().Plan.Tool(), fleet.ArgoCD)
		})
	}
}

func TestTheConfigWinsOverWhatIsDetected(t *testing.T) {
	t.Run("a tool that leaves no marks", func(t *testing.T) {
		v := newFixture(t, managedBy("Terraform")).request("v1beta2", prod(), fleet.Request{})
		v.decide(fleet.Approve)
		v.awaitStatus("Waiting for you to apply the change to KubeadmControlPlane prod-cp with Terraform")
		v.syncWhenAsked(0, len(v.upgrade().Plan.Steps))
		v.requireSuccess(nil)
	})
	for name, spec := range map[string]capisim.ClusterSpec{"none": prod(inGit), "none, over a gitOpsRef": prod(inGit, onVSphere)} {
		t.Run(name, func(t *testing.T) {
			request := fleet.Request{}
			if spec.EKSAnywhere != "" {
				request = newVSphereImage
			}
			v := newFixture(t, managedBy(fleet.NoTool)).request("v1beta2", spec, request)
			if warnings := v.upgrade().Plan.Warnings; !slices.ContainsFunc(warnings, func(w string) bool { return strings.Contains(w, "marks of Flux") }) {
				t.Errorf("the approver is told only %q", warnings)
			}
			v.decide(fleet.Approve)
			v.awaitState(fleet.Succeeded)
			v.requireRolls("control-plane", "a", "b")
		})
	}
}

func (w *fixture) restartWith(adjust func(*fixture)) {
	w.stop()
	adjust(w)
	w.start()
}

func TestAPlanFromBeforeTheConfigNamedAToolIsNotWritten(t *testing.T) {
	v := newFixture(t).request("v1beta2", prod(), fleet.Request{})
	v.restartWith(managedBy("Terraform"))
	v.decide(fleet.Approve)
	requireWords(t, v.awaitState(fleet.NeedsAttention).Status, "Terraform")
	v.requireWrites(nil)
}

func TestAChangeThatIsCommittedInPartIsStillAskedFor(t *testing.T) {
	v := newFixture(t, knowsReleases, resyncs).discover("v1beta2", prod(at132, inGit))
	v.giveAPIServer(extraArgs("v1beta2", "cloud-provider", "external"))
	v = v.askOnceSettled(to133)
	v.decide(fleet.Approve)
	v.awaitAsk(0)
	v.cluster.StopJoining(true) // the new API server exits on the flag
	v.set(kindControlPlane, "prod-cp", "spec.version", "v1.33.5")

	// A reconcile that began before the commit may see the machine too, and not yet that a part is lacking.
	u := v.awaitUpgrade("the new machine, and the part that is lacking", func(u fleet.Upgrade) bool {
		return len(u.Progress[0].Machines) == 2 && strings.Contains(u.Status, "still lacks")
	})
	requireWords(t, u.Status, "Waiting for you to commit", "still lacks spec.kubeadmConfigSpec.clusterConfiguration.apiServer.extraArgs[name=cloud-provider]")
	requireEqual(t, "whether the change is shown", u.Progress[0].AwaitsCommit, true)
}
