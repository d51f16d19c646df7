package kubetest

import (
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"sigs.k8s.io/yaml"

	"slipway/internal/testkit"
)

// Patches that make another sort of pod out of [Pod].
const (
	Unready   = `{status: {conditions: [{type: Ready, status: "False"}]}}`
	Pending   = `{status: {phase: Pending}}`
	Finished  = `{status: {phase: Succeeded}}`
	Bare      = `{metadata: {ownerReferences: null}}`
	Mirror    = `{metadata: {annotations: {kubernetes.io/config.mirror: abc}}}`
	DaemonSet = `{metadata: {ownerReferences: [{kind: DaemonSet, name: logs, controller: true}]}}`
	Exempt    = `{metadata: {labels: {cluster.x-k8s.io/drain: skip}}}`
	Deleted   = `{metadata: {deletionTimestamp: "2026-01-01T12:00:00Z"}}`
)

// Pod returns a ready pod of the app "web", in the namespace "shop" and on the Node "w-1", with merge patches applied.
func Pod(name string, patches ...string) string {
	return patched(fmt.Sprintf(`{
		metadata: {namespace: shop, name: %s, labels: {app: web}, ownerReferences: [{kind: ReplicaSet, name: web, controller: true}]},
		spec: {nodeName: w-1}, status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}`, name), patches)
}

// Budget returns a PDB for those pods that no controller has seen, with merge patches applied.
func Budget(name string, patches ...string) string {
	return patched(fmt.Sprintf(`{metadata: {namespace: shop, name: %s, generation: 2}, spec: {selector: {matchLabels: {app: web}}}}`, name), patches)
}

// Counted is the patch that the disruption controller makes to a PDB.
func Counted(expected, healthy, desired int) string {
	return fmt.Sprintf(`{status: {observedGeneration: 2, expectedPods: %d, currentHealthy: %d, desiredHealthy: %d, disruptionsAllowed: %d}}`,
		expected, healthy, desired, max(0, min(expected, healthy-desired)))
}

func patched(object string, patches []string) string {
	text := testkit.Must(yaml.YAMLToJSON([]byte(object)))
	for _, patch := range patches {
		text = testkit.Must(jsonpatch.MergePatch(text, testkit.Must(yaml.YAMLToJSON([]byte(patch)))))
	}
	return string(text)
}

// OwnedBy is the patch that gives a pod or a PDB a controller named "db".
func OwnedBy(apiVersion, kind string) string {
	return fmt.Sprintf(`{metadata: {ownerReferences: [{apiVersion: %s, kind: %s, name: db, controller: true}]}}`, apiVersion, kind)
}
