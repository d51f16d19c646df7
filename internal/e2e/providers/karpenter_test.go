//go:build e2e

package providers

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"slipway/internal/aws"
	"slipway/internal/eks"
	"slipway/internal/fleet"
	"slipway/internal/sandbox"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
)

// onEKS returns a kubeconfig with the rights of docs/rbac-eks.yaml. The group of a namespace's ServiceAccounts stands in for that of an access entry.
func onEKS(t *testing.T) []byte {
	manifest := strings.Replace(string(testkit.Must(os.ReadFile("../../../docs/rbac-eks.yaml"))), "name: slipway\n", "name: system:serviceaccounts:on-eks\n", 1) +
		"---\n{apiVersion: v1, kind: Namespace, metadata: {name: on-eks}}\n---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: slipway, namespace: on-eks}}\n"
	path := filepath.Join(t.TempDir(), "rbac.yaml")
	must(t, os.WriteFile(path, []byte(manifest), 0o600))
	return server.Kubeconfig(t, path, "on-eks", "slipway")
}

// createStrictly makes an object with its status until the test ends, and returns a way to patch it.
// The server refuses any field that the schema lacks.
func createStrictly(t *testing.T, text string) (patch func(text string, subresource ...string)) {
	t.Helper()
	var object unstructured.Unstructured
	must(t, yaml.Unmarshal([]byte(text), &object))
	kind := object.GroupVersionKind()
	if kind.Group != "" {
		serve(t, kind)
	}
	objects := dynamic.NewForConfigOrDie(server.Admin).Resource(kind.GroupVersion().WithResource(plural(kind.Kind)))
	_, err := objects.Create(t.Context(), &object, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
	must(t, err)
	t.Cleanup(func() { must(t, objects.Delete(context.Background(), object.GetName(), metav1.DeleteOptions{})) })
	patch = func(text string, subresource ...string) {
		t.Helper()
		options := metav1.PatchOptions{FieldValidation: metav1.FieldValidationStrict}
		_, err := objects.Patch(t.Context(), object.GetName(), types.MergePatchType, testkit.Must(yaml.YAMLToJSON([]byte(text))), options, subresource...)
		must(t, err)
	}
	patch(text, "status")
	return patch
}

func TestKarpentersObjectsAreReadByTheirRealSchemas(t *testing.T) {
	const class = `nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}`
	condition := func(name, status string) string {
		return fmt.Sprintf(`{type: %s, status: %q, reason: Because, message: it is so, lastTransitionTime: "2026-01-01T00:00:00Z"}`, name, status)
	}
	patchClass := createStrictly(t, `{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: default},
		spec: {role: nodes, amiSelectorTerms: [{alias: al2@latest}], subnetSelectorTerms: [{id: subnet-1}], securityGroupSelectorTerms: [{id: sg-1}]},
		status: {amis: [{id: ami-0a, requirements: []}]}}`)
	patchPool := createStrictly(t, `{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: general},
		spec: {template: {spec: {requirements: [], `+class+`}},
			disruption: {consolidateAfter: 0s, budgets: [{nodes: "0", reasons: [Drifted], schedule: "@daily", duration: 24h}]}}}`)
	createStrictly(t, `{apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {name: general-1, labels: {karpenter.sh/nodepool: general}},
		spec: {requirements: [], terminationGracePeriod: 1h, `+class+`},
		status: {nodeName: w-1, imageID: ami-0a, conditions: [`+condition("Initialized", "True")+`, `+condition("Drifted", "True")+`]}}`)
	createStrictly(t, `{apiVersion: v1, kind: Node, metadata: {name: w-1, labels: {karpenter.sh/nodepool: general}},
		status: {nodeInfo: {kubeletVersion: v1.32.9}, conditions: [`+condition("Ready", "True")+`]}}`)

	// EKS is simulated, and the real API server stands in for its cluster.
	box := testkit.Must(sandbox.Start(time.Hour))
	t.Cleanup(box.Close)
	simulated := box.AWS().Region(awssim.DefaultAccountID, "eu-west-1").AddEKSCluster(awssim.EKSSpec{
		Name: "prod", Version: "1.32", Groups: []awssim.EKSGroup{}, Addons: []awssim.EKSAddon{},
	})
	driver := eks.NewDriver(aws.NewAt(box.AWS().URL, aws.Config{Regions: []string{"eu-west-1"}, EKSRate: 1e6}), time.Millisecond)
	target := fleet.Target{Kubeconfig: onEKS(t)}
	target.Cluster.Hosted = fleet.HostedCluster{Name: "prod", Endpoint: fleet.EndpointKey(simulated.Endpoint())}

	finds := func(cause fleet.Cause, outcome fleet.Outcome, words string) {
		t.Helper()
		results := testkit.Must(driver.Preflight(t.Context(), target, fleet.Plan{From: "v1.32", To: "v1.33"}, nil))
		if !slices.ContainsFunc(results, func(r fleet.Result) bool {
			return r.Cause == cause && r.Outcome == outcome && strings.Contains(fmt.Sprint(r.Objects), words)
		}) {
			t.Errorf("no %s of %s says %q: %+v", outcome, cause, words, results)
		}
	}
	finds(eks.CauseKarpenterAMI, fleet.Blocker, "EC2NodeClass default: al2@latest")
	finds(eks.CauseKarpenterBlocked, fleet.Warn, "NodePool general")
	patchClass(`{spec: {amiSelectorTerms: [{alias: al2023@v20250610}]}}`)
	finds(eks.CauseKarpenterAMI, fleet.Pass, "al2023@v20250610")
	patchClass(`{spec: {amiFamily: AL2023, amiSelectorTerms: [{id: ami-0a}, {name: ours}, {ssmParameter: /ours}, {tags: {team: a}}]}}`)
	finds(eks.CauseKarpenterAMI, fleet.Warn, "by ami-0a, tags, the SSM parameter /ours and the name ours")

	simulated.ConsoleUpdate(awssim.EKSResource{}, "1.33")
	simulated.Settle()
	waits := func(cause fleet.Cause, words string) {
		t.Helper()
		seen := testkit.Must(driver.Observe(t.Context(), target, fleet.Step{Phase: fleet.PhaseVerify, Version: "v1.33"}))
		if seen.Verdict != fleet.Waiting || len(seen.Diagnoses) != 1 || seen.Diagnoses[0].Cause != cause || !strings.Contains(fmt.Sprint(seen.Diagnoses), words) {
			t.Errorf("want a wait for %s that says %q, got %+v", cause, words, seen)
		}
	}
	waits(eks.CauseKarpenterAMI, "stay old until you give it AMIs for v1.33")
	patchClass(`{status: {amis: [{id: ami-0b, requirements: []}], conditions: [`+condition("Ready", "False")+`]}}`, "status")
	waits(eks.CauseKarpenterLaunch, "Ready is False: it is so")
	patchClass(`{status: {conditions: [`+condition("Ready", "True")+`]}}`, "status")
	waits(eks.CauseKarpenterBlocked, "allow no drifted Node")
	patchPool(`{spec: {disruption: {budgets: [{nodes: "0", reasons: [Empty]}]}}}`)
	waits(eks.CauseOldNodes, "ends each drain after 1h")
}
