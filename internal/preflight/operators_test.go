package preflight

import (
	"maps"
	"net/http"
	"testing"

	"slipway/internal/fleet"
	"slipway/internal/kube/kubetest"
)

func TestABudgetThatAnOperatorOpensIsAWarning(t *testing.T) {
	const (
		minOne  = `{spec: {minAvailable: 1}}`
		maxNone = `{spec: {maxUnavailable: 0}}`
		plain   = `{}`
		cleaner = `{metadata: {name: strimzi-drain-cleaner}, webhooks: [{name: strimzi-drain-cleaner.strimzi.io, failurePolicy: Ignore}]}`
	)
	type list = []string
	owned := kubetest.OwnedBy
	cnpg, kafka := owned("postgresql.cnpg.io/v1", "Cluster"), owned("kafka.strimzi.io/v1beta2", "Kafka")
	database := func(instances string) kubetest.Objects {
		return kubetest.Objects{"clusters": {`{metadata: {namespace: shop, name: db}, spec: {instances: ` + instances + `}}`}}
	}
	for _, c := range []struct {
		name             string
		budget           list
		pod              string
		more             kubetest.Objects
		handlers         kubetest.Handlers
		warning, blocker string
	}{
		{name: "CloudNativePG owns the budget", budget: list{minOne, cnpg}, pod: plain, more: database("3"), warning: "CloudNativePG switches over"},
		{name: "CloudNativePG owns the pod", budget: list{minOne}, pod: cnpg, warning: "CloudNativePG switches over"},
		{name: "its Cluster cannot be read", budget: list{minOne, cnpg}, pod: cnpg, handlers: kubetest.Handlers{"clusters": kubetest.Fail(http.StatusForbidden)}, warning: "CloudNativePG"},
		{name: "it has one instance", budget: list{minOne, cnpg}, pod: cnpg, more: database("1"), blocker: "CloudNativePG has no replica"},
		{name: "someone else shuts its pods in", budget: list{maxNone}, pod: cnpg, blocker: "maxUnavailable is 0"},
		{name: "another group's Cluster", budget: list{minOne, owned("example.com/v1", "Cluster")}, pod: plain, blocker: "minAvailable is 1"},
		{name: "Zalando", budget: list{minOne, `{spec: {selector: {matchLabels: {spilo-role: master}}}}`}, pod: `{metadata: {labels: {spilo-role: master}}}`, warning: "Zalando"},
		{name: "Longhorn", budget: list{minOne}, pod: owned("longhorn.io/v1beta2", "InstanceManager"), warning: "Longhorn"},
		{name: "KubeVirt", budget: list{minOne, owned("kubevirt.io/v1", "VirtualMachineInstance")}, pod: plain, warning: "KubeVirt"},
		{name: "Rook", budget: list{maxNone, owned("ceph.rook.io/v1", "CephCluster")}, pod: plain, warning: "Rook"},
		{name: "ECK", budget: list{minOne, owned("elasticsearch.k8s.elastic.co/v1", "Elasticsearch")}, pod: plain, warning: "ECK"},
		{name: "Strimzi with its Drain Cleaner", budget: list{minOne, kafka}, pod: plain, more: kubetest.Objects{"validatingwebhookconfigurations": {cleaner}}, warning: "Strimzi restarts"},
		{name: "Strimzi without", budget: list{minOne, kafka}, pod: plain, blocker: "Strimzi moves the pod only with its Drain Cleaner"},
	} {
		t.Run(c.name, func(t *testing.T) {
			objects := kubetest.Objects{"pods": {kubetest.Pod("a", c.pod)}, "poddisruptionbudgets": {kubetest.Budget("web", c.budget...)}}
			maps.Copy(objects, c.more)
			results := run(t, serve(t, objects, c.handlers))
			if c.blocker != "" {
				wantResults(t, results, fleet.CausePDB, "blocker: *; PodDisruptionBudget shop/web: "+c.blocker+"*")
				wantResults(t, results, fleet.CauseOperatorPDB)
				return
			}
			wantResults(t, results, fleet.CausePDB, "pass: *")
			wantResults(t, results, fleet.CauseOperatorPDB, "warning: An operator is expected to open *; PodDisruptionBudget shop/web: "+c.warning+"*; it covers pod shop/a")
		})
	}
}
