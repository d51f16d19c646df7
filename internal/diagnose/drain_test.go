package diagnose

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/kube/kubetest"
)

const (
	minOne    = `{spec: {minAvailable: 1}}`
	elsewhere = `{spec: {nodeName: w-2}}`
	finalized = `{metadata: {finalizers: [example.com/backup]}}`
)

func attachment(node, status string) string {
	return `{metadata: {name: csi-1}, spec: {attacher: ebs.csi.aws.com, nodeName: ` + node + `, source: {persistentVolumeName: pv-1}}, status: ` + status + `}`
}

func TestDrain(t *testing.T) {
	type list = []string
	pod, budget, counted := kubetest.Pod, kubetest.Budget, kubetest.Counted
	tight := list{budget("web", minOne, counted(2, 1, 1))}
	moving := list{pod("a"), pod("b", elsewhere, kubetest.Pending, kubetest.Unready)}
	primary := kubetest.OwnedBy("postgresql.cnpg.io/v1", "Cluster")
	stuck := pod("a", kubetest.Deleted, finalized)
	volume := list{attachment("w-1", `{}`)}
	for _, c := range []struct {
		name                   string
		pods, budgets, volumes list
		after                  time.Duration
		want                   want
	}{
		{"nothing is left", list{pod("a", elsewhere)}, tight, list{attachment("w-2", `{}`)}, time.Hour, want{}},
		{"a budget never allows one", list{pod("a")}, list{budget("web", minOne)}, nil, 0, alarm(fleet.CauseDrain,
			"PodDisruptionBudget shop/web blocks the eviction of pod shop/a from Node w-1", "never allow an eviction: minAvailable is 1, of 1 pod", "kubectl -n shop describe poddisruptionbudget web")},
		{"an operator is about to open it", list{pod("a", primary)}, list{budget("web", minOne)}, nil, gracePeriod - 1,
			calm(fleet.CauseOperatorPDB, "PodDisruptionBudget shop/web", "CloudNativePG switches over")},
		{"the operator takes too long", list{pod("a", primary)}, list{budget("web", minOne)}, nil, gracePeriod, alarm(fleet.CauseOperatorPDB)},
		{"the operator cannot open it", list{pod("a")}, list{budget("web", minOne, kubetest.OwnedBy("kafka.strimzi.io/v1", "Kafka"))}, nil, 0,
			alarm(fleet.CauseDrain, "only with its Drain Cleaner")},
		{"a hopeless budget comes before an operator's", list{pod("a", primary), pod("c", `{metadata: {labels: {app: db}}}`)},
			list{budget("web", minOne), budget("db", `{spec: {maxUnavailable: 0, selector: {matchLabels: {app: db}}}}`)}, nil, 0, alarm(fleet.CauseDrain, "PodDisruptionBudget shop/db")},
		{"a budget waits for a pod on another Node", moving, tight, nil, gracePeriod - 1, calm(fleet.CauseDrain, "needs 1 healthy pod and has 1")},
		{"it has waited too long", moving, tight, nil, gracePeriod, alarm(fleet.CauseDrain)},
		{"a budget allows one", moving, list{budget("web", minOne, counted(2, 2, 1))}, nil, time.Hour, want{}},
		{"a budget can spare a sick pod", list{pod("a", kubetest.Unready), pod("b", elsewhere)}, tight, nil, time.Hour, want{}},
		{"a hopeless budget comes before a slow one", append(moving, pod("c", `{metadata: {labels: {app: db}}}`)),
			append(tight, budget("db", `{spec: {maxUnavailable: 0, selector: {matchLabels: {app: db}}}}`)), nil, 0, alarm(fleet.CauseDrain, "PodDisruptionBudget shop/db", "pod shop/c")},
		{"a pod has two budgets", list{pod("a")}, list{budget("web"), budget("all")}, nil, 0, alarm(fleet.CauseTwoPDBs, "shop/all and shop/web", "pod shop/a", "Node w-1", "app=web")},
		{"a budget comes before a pod that is going", list{stuck, pod("b")}, tight, nil, time.Second, calm(fleet.CauseDrain)},
		{"a pod is in its grace period", list{stuck}, tight, volume, -time.Second, want{}},
		{"a pod is a little late", list{pod("a", kubetest.Deleted)}, nil, nil, time.Minute - 1, calm(fleet.CauseTerminating, "its kubelet")},
		{"a finalizer holds a finished pod", list{pod("later", `{metadata: {deletionTimestamp: "2026-01-01T12:00:30Z"}}`), pod("a", kubetest.Deleted, finalized, kubetest.Finished)},
			nil, volume, time.Minute, alarm(fleet.CauseTerminating, "pod shop/a is still terminating on Node w-1: it is held by example.com/backup")},
		{"a pod still uses the volume", list{pod("a")}, nil, volume, time.Hour, want{}},
		{"only pods that stay are left", list{pod("a", kubetest.DaemonSet), pod("b", kubetest.Mirror), pod("c", kubetest.Exempt)}, tight, volume, 0,
			calm(fleet.CauseVolume, "volume pv-1 is still attached to Node w-1", "kubectl describe volumeattachment csi-1")},
		{"a volume takes too long", nil, nil, volume, gracePeriod, alarm(fleet.CauseVolume)},
		{"a detach fails", nil, nil, append(volume, attachment("w-1", `{detachError: {message: "volume\nis busy"}}`)), 0, alarm(fleet.CauseVolume, "w-1: volume is busy")},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := kubetest.Serve(t, kubetest.Objects{"pods": c.pods, "poddisruptionbudgets": c.budgets, "volumeattachments": c.volumes}, nil)
			d, ok, err := Drain(t.Context(), s.Client, "w-1", noon, noon.Add(c.after))
			c.want.check(t, d, ok, err)
		})
	}
}

func TestADrainWithNoKnownStartIsNotOverdue(t *testing.T) {
	s := kubetest.Serve(t, kubetest.Objects{"volumeattachments": {attachment("w-1", `{}`)}}, nil)
	d, ok, err := Drain(t.Context(), s.Client, "w-1", time.Time{}, noon)
	calm(fleet.CauseVolume).check(t, d, ok, err)
}

func TestADeniedReadIsTheErrorUnlessACauseIsFoundWithoutIt(t *testing.T) {
	denied := kubetest.Fail(http.StatusForbidden)
	s := kubetest.Serve(t, kubetest.Objects{"pods": {kubetest.Pod("a"), kubetest.Pod("b", kubetest.Deleted)}}, kubetest.Handlers{"poddisruptionbudgets": denied, "events": denied})

	_, ok, err := Drain(t.Context(), s.Client, "w-1", noon, noon)
	if e, is := errors.AsType[*kube.DeniedError](err); ok || !is || fault.CodeOf(err) != fault.Refused || e.Rule != `verb list, resource poddisruptionbudgets, API group "policy"` {
		t.Errorf("got %t, %v", ok, err)
	}
	d, ok, err := Drain(t.Context(), s.Client, "w-1", noon, noon.Add(time.Hour))
	alarm(fleet.CauseTerminating).check(t, d, ok, err)
}
