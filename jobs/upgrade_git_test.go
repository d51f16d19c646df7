package jobs_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"slipway/internal/fleet"
	"slipway/internal/notice"
	"slipway/internal/sandbox/apiserver"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/sandbox/k8s"
	"slipway/internal/testkit"
	"slipway/jobs/upgrades"
)

// merged lays a fragment over a manifest as a person would, matching the elements of a list by name.
func merged(manifest, fragment any) any {
	switch fragment := fragment.(type) {
	case map[string]any:
		fields, _ := manifest.(map[string]any)
		result := map[string]any{}
		maps.Copy(result, fields)
		for key, value := range fragment {
			result[key] = merged(result[key], value)
		}
		return result
	case []any:
		list := slices.Clone(manifest.([]any))
		for _, element := range fragment {
			name := element.(map[string]any)["name"]
			if i := slices.IndexFunc(list, func(e any) bool { return e.(map[string]any)["name"] == name }); i >= 0 {
				list[i] = merged(list[i], element)
			} else {
				list = append(list, element)
			}
		}
		return list
	}
	return fragment
}

func readFragment(text string) (fragment unstructured.Unstructured) {
	testkit.Check(yaml.Unmarshal([]byte(text), &fragment.Object))
	return fragment
}

// commit applies a fragment of YAML to the object that it names.
func (v upgradeFixture) commit(kind, text string) {
	fragment := readFragment(text)
	live := v.management.Get(kind, fragment.GetNamespace(), fragment.GetName())
	manifest := unstructured.Unstructured{Object: merged(live.Object, fragment.Object).(map[string]any)}
	patch := map[string]any{"spec": manifest.Object["spec"], "metadata": fragment.Object["metadata"]}
	v.management.Edit(kind, live.GetNamespace(), live.GetName(), string(testkit.Must(json.Marshal(patch))))
}

// sync plays the person and Flux for one step, from nothing but the YAML that it shows.
func (v upgradeFixture) sync(step fleet.Step) {
	switch {
	case step.Copies():
		config := testkit.Must(clientcmd.RESTConfigFromKubeConfig(v.management.Kubeconfig()))
		config.UserAgent = fluxAgent
		original := v.management.Get(step.CopyOf.Kind, step.CopyOf.Namespace, step.CopyOf.Name)
		object := unstructured.Unstructured{Object: merged(map[string]any{"spec": original.Object["spec"]}, readFragment(step.Commit).Object).(map[string]any)}
		resource := object.GroupVersionKind().GroupVersion().WithResource(strings.ToLower(object.GetKind()) + "s")
		testkit.Must(dynamic.NewForConfigOrDie(config).Resource(resource).Namespace(object.GetNamespace()).Create(v.ctx(), &object, metav1.CreateOptions{}))
	case strings.HasPrefix(step.Object.APIVersion, k8s.GroupAnywhere):
		v.commit(kindAnywhere, step.Commit)
	default:
		v.commit(step.Object.Kind, step.Commit)
	}
}

// syncWhenAsked commits each of the steps from one index up to another, once Slipway asks for it.
func (v upgradeFixture) syncWhenAsked(from, to int) {
	v.t.Helper()
	for i, step := range v.upgrade().Plan.Steps[from:to] {
		if len(step.Changes) > 0 {
			v.awaitUpgrade("the commit of "+step.Title, func(u fleet.Upgrade) bool { return u.Progress[from+i].Write == fleet.WriteAsked })
			v.sync(step)
		}
	}
}

func (v upgradeFixture) requireEarly(want ...string) {
	v.t.Helper()
	var early []string
	u := v.upgrade()
	for i, p := range u.Progress {
		if p.Early {
			early = append(early, u.Plan.Steps[i].Subject().Name)
		}
	}
	requireEqual(v.t, "the workers that moved early", early, want)
}

func TestUnderGitOpsEachChangeIsAskedForInTurnAndNothingIsWritten(t *testing.T) {
	inBothVersions(t, func(t *testing.T, apiVersion string) {
		for name, c := range map[string]struct {
			spec    capisim.ClusterSpec
			request fleet.Request
		}{
			"plain":        {prod(inGit, pinsImage), withImage("ami-" + newVersion)},
			"hand-off":     {prod(inGit, managedEtcd), newEtcd},
			"ClusterClass": {prod(inGit, fromClass, pinsImage), withImage("ami-" + newVersion)},
			"EKS Anywhere": {prod(inGit, onVSphere, managedEtcd), newVSphereImage},
		} {
			t.Run(name, func(t *testing.T) {
				v := newFixture(t).discover(apiVersion, c.spec)
				requireEqual(t, "the tool", v.named("prod").Source.Tool, "Flux")
				v.management.SetFault(apiserver.ReadOnly) // not even a dry run is tried
				v = v.submit(c.request)
				v.management.SetFault(apiserver.Healthy)
				v.decide(fleet.Approve)
				v.syncWhenAsked(0, len(v.upgrade().Plan.Steps))
				v.requireSuccess(nil)
				v.requireEarly()
				if rolls := []string{"etcd", "control-plane", "a", "b"}; c.spec.ManagedEtcd {
					v.requireRolls(rolls...)
				} else {
					v.requireRolls(rolls[1:]...)
				}
			})
		}
	})
}

func TestUnderGitOpsHeldWorkersAreAskedForOnlyAfterTheSecondApproval(t *testing.T) {
	v := newFixture(t).request("v1beta2", prod(inGit), fleet.Request{HoldWorkers: true})
	v.decide(fleet.Approve)
	v.syncWhenAsked(0, 1)
	u := v.awaitStatus("second approval")
	requireEqual(t, "the workers' write", u.Progress[2].Write, "")

	v.sync(u.Plan.Steps[2]) // someone does not wait
	v.decide(fleet.Approve)
	v.syncWhenAsked(3, 4)
	v.requireSuccess(nil)
	v.requireEarly("prod-a")
}

func TestWorkersCommittedBeforeTheControlPlaneAreFlaggedAndHoldNothingUp(t *testing.T) {
	v := newFixture(t).request("v1beta2", prod(inGit), fleet.Request{})
	v.cluster.BlockDrain(true)
	v.sync(v.upgrade().Plan.Steps[3])
	v.decide(fleet.Approve)
	v.awaitState(fleet.NeedsAttention)
	v.override()
	v.syncWhenAsked(0, 1)
	v.cluster.BlockDrain(false)
	v.syncWhenAsked(2, 3)
	v.awaitState(fleet.Succeeded)
	v.requireEarly("prod-b")
	v.requireWrites(nil)
}

func TestAVersionCommittedWithoutItsHoldsIsFollowedAndItsWorkersAreFlagged(t *testing.T) {
	v := newFixture(t).request("v1beta2", prod(inGit, fromClass), fleet.Request{})
	release := v.approveUntil("Roll the control plane")
	v.set("Cluster", "prod", "spec.topology.version", newVersion)
	v.awaitSource("the last workers to move", func(s fleet.Source) bool { return s.Groups[2].Version == newVersion })
	release()
	v.requireSuccess(nil)
	v.requireEarly("prod-a", "prod-b")
}

func TestAClusterThatGitOpsTakesOverMidwayIsWrittenNoFurther(t *testing.T) {
	v := newFixture(t).request("v1beta2", prod(), fleet.Request{})
	release := v.approveUntil("Roll prod-a")
	v.set("Cluster", "prod", `metadata.annotations["argocd.argoproj.io/tracking-id"]`, "clusters")
	release()
	requireWords(t, v.awaitState(fleet.NeedsAttention).Status, "Argo CD now owns it")
	v.requireWrites(controlPlaneOnly)
}

func TestEachChangeThatIsWaitedForSendsOneNoticeAndAReminderAcrossRestarts(t *testing.T) {
	w := newFixture(t)
	w.subscribe([]notice.Receiver{{Name: "oncall", EventTypes: []notice.EventType{notice.OnCommitNeeded}}})
	v := w.request("v1beta2", prod(inGit), fleet.Request{})
	titles := func() (all []string) {
		for _, d := range testkit.Must(w.DB.Deliveries(w.ctx(), fleet.Query{Sort: "time"})).Items {
			all = append(all, d.Notice.Title)
		}
		return all
	}
	restartAfter := func(d time.Duration) {
		w.stop()
		w.skew.Add(int64(d))
		stopped := w.Now()
		w.start()
		v.awaitUpgrade("a new observation", func(u fleet.Upgrade) bool { return u.ObservedAt.After(stopped) })
	}
	const notice, reminder = "The upgrade of prod is waiting for your change", "The upgrade of prod is still waiting for your change"

	v.decide(fleet.Approve)
	v.awaitAsk(0)
	restartAfter(time.Minute)
	requireEqual(t, "the notices", titles(), []string{notice})
	restartAfter(upgrades.DefaultStallAfter)
	restartAfter(upgrades.DefaultStallAfter)
	requireEqual(t, "the notices after an hour", titles(), []string{notice, reminder})

	v.sync(v.upgrade().Plan.Steps[0])
	v.awaitUpgrade("the next change", func(u fleet.Upgrade) bool { return u.Current() > 0 && u.AwaitsCommit() })
	requireEqual(t, "the notices after the first commit", titles(), []string{notice, reminder, notice})
}
