package capi

import (
	"strings"
	"testing"

	"slipway/internal/fleet"
)

// stuckAtFirstMember returns a roll of etcd in which etcd-2, the successor of etcd-0, has never been healthy,
// and the step that has just given etcd a good template in place of the bad one.
func stuckAtFirstMember() (objects, fleet.Step) {
	o, step := withEtcd(oldVersion), etcdStep()
	stuck := member("etcd-2")
	clear(stuck.Meta.Labels)
	o.etcdMachines[0].Meta.Owners, o.etcdMachines = nil, append(o.etcdMachines, stuck)
	o.etcd.Status.Replicas, o.etcd.Spec.Template = 1, ref{Kind: "AWSMachineTemplate", Name: "good"}
	step.Supersedes, step.Replaces = []string{o.etcd.ref().String()}, []string{"etcd-1", "etcd-2", "AWSMachineTemplate bad"}
	return o, step
}

func TestAMemberOfEtcdIsToBeDeletedOnlyWhereThatIsSafeAndHelps(t *testing.T) {
	t.Parallel()
	const request = "kubectl delete machine.cluster.x-k8s.io etcd-2 -n default"
	o, step := stuckAtFirstMember()
	expect(t, o.observeRoll(step, noon), fleet.Waiting, request)

	for name, edit := range map[string]func(*objects, *fleet.Step){
		"another member is down":                 func(o *objects, _ *fleet.Step) { o.etcd.Status.Replicas = 0 },
		"the roll has got further":               func(o *objects, _ *fleet.Step) { o.addOldMember() },
		"the approved plan took over no roll":    func(_ *objects, s *fleet.Step) { s.Supersedes = nil },
		"the member was made from the new spec":  func(o *objects, _ *fleet.Step) { o.etcdMachines[2].Meta.Name = "etcd-3" },
		"its successor would get the bad image":  func(o *objects, _ *fleet.Step) { o.etcd.Spec.Template.Name = "bad" },
		"etcdadm has not yet seen the new image": func(o *objects, _ *fleet.Step) { o.etcd.Meta.Generation++ },
	} {
		o, step := stuckAtFirstMember()
		edit(&o, &step)
		if seen := o.observeRoll(step, noon); seen.Verdict != fleet.Waiting || strings.Contains(seen.Summary, "delete") {
			t.Errorf("%s: got %s %q, want it to wait and ask for no deletion", name, verdictNames[seen.Verdict], seen.Summary)
		}
	}
}

func TestTakingOverARollOfEtcdDoesNotReleaseTheControlPlane(t *testing.T) {
	t.Parallel()
	o, etcd := stuckAtFirstMember()
	step := controlPlaneStep()
	step.Supersedes = etcd.Supersedes
	expect(t, o.observeRoll(step, noon), fleet.Waiting, "until etcd has settled")
}
