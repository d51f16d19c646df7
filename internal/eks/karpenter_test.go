package eks

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"sigs.k8s.io/yaml"

	"slipway/internal/aws"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube/kubetest"
	"slipway/internal/sandbox"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
)

func TestAnAliasResolvesThroughTheParametersThatKarpenterReads(t *testing.T) {
	const eks = "/aws/service/eks/optimized-ami/1.32/"
	for a, want := range map[alias]string{
		"al2@latest":           eks + "amazon-linux-2-gpu/recommended/image_id",
		"al2@v20250212":        eks + "amazon-linux-2-arm64/amazon-eks-arm64-node-1.32-v20250212/image_id",
		"al2023@latest":        eks + "amazon-linux-2023/arm64/standard/recommended/image_id",
		"al2023@v20250212":     eks + "amazon-linux-2023/x86_64/neuron/amazon-eks-node-al2023-x86_64-neuron-1.32-v20250212/image_id",
		"bottlerocket@latest":  "/aws/service/bottlerocket/aws-k8s-1.32/arm64/latest/image_id",
		"bottlerocket@v1.32.0": "/aws/service/bottlerocket/aws-k8s-1.32-nvidia/x86_64/1.32.0/image_id",
		"windows2019@latest":   "/aws/service/ami-windows-latest/Windows_Server-2019-English-Core-EKS_Optimized-1.32/image_id",
	} {
		if got := a.parameters("v1.32"); !slices.Contains(got, want) {
			t.Errorf("%s: got %q", a, got)
		}
	}
}

// changes are merge patches for the objects of a cluster with one old Node, which Karpenter is free to replace.
// An empty patch removes its object. A key with a "+" adds an object.
type changes map[string]string

const (
	classRef    = `nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}`
	oldAMI      = `status: {amis: [{id: ami-old}]}`
	annotated   = `{metadata: {annotations: {karpenter.sh/do-not-disrupt: "true"}}}`
	leaving     = `{spec: {taints: [{key: karpenter.sh/disrupted}]}}`
	gracePeriod = `{spec: {terminationGracePeriod: 1h}}`
)

func karpenterAPIs(version string) http.HandlerFunc {
	return kubetest.Text(fmt.Sprintf(`{"groups": [{"name": "karpenter.sh", "versions": [{"version": %q}]},
		{"name": "karpenter.k8s.aws", "versions": [{"version": %[1]q}]}]}`, version))
}

func serveKarpenter(t *testing.T, c changes, handlers kubetest.Handlers) survey {
	objects := kubetest.Objects{}
	for resource, text := range map[string]string{
		"nodes": `{metadata: {name: w-1, labels: {karpenter.sh/nodepool: general}},
			status: {nodeInfo: {kubeletVersion: v1.33.5}, conditions: [{type: Ready, status: "True"}]}}`,
		"nodeclaims": `{metadata: {name: general-1, labels: {karpenter.sh/nodepool: general}}, spec: {` + classRef + `},
			status: {nodeName: w-1, imageID: ami-old, conditions: [{type: Initialized, status: "True"}, {type: Drifted, status: "True"}]}}`,
		"nodepools":      `{metadata: {name: general}, spec: {template: {spec: {` + classRef + `}}, disruption: {budgets: [{nodes: 10%}]}}}`,
		"ec2nodeclasses": `{metadata: {name: default}, spec: {amiSelectorTerms: [{alias: al2023@latest}]}, status: {amis: [{id: ami-new}]}}`,
		"pods":           kubetest.Pod("web-1"),
	} {
		object := testkit.Must(yaml.YAMLToJSON([]byte(text)))
		if patch, changed := c[resource]; changed && patch == "" {
			continue
		} else if changed {
			object = testkit.Must(jsonpatch.MergePatch(object, testkit.Must(yaml.YAMLToJSON([]byte(patch)))))
		}
		objects[resource] = []string{string(object)}
	}
	for key, text := range c {
		if resource, added := strings.CutPrefix(key, "+"); added {
			objects[resource] = append(objects[resource], text)
		}
	}
	all := kubetest.Handlers{"/apis": karpenterAPIs("v1")}
	maps.Copy(all, handlers)
	client := kubetest.Serve(t, objects, all).Client
	return survey{client: client, cluster: prodAt("v1.33"), nodes: testkit.Must(listNodes(t.Context(), client))}
}

func terms(list string) changes {
	return changes{"ec2nodeclasses": `{spec: {amiSelectorTerms: [` + list + `]}, ` + oldAMI + `}`}
}

func startSSM(t *testing.T) (*awssim.AWS, api) {
	box := testkit.Must(sandbox.Start(time.Hour))
	t.Cleanup(box.Close)
	cloud := aws.NewAt(box.AWS().URL, aws.Config{Regions: []string{"eu-west-1"}, Attempts: 1})
	return box.AWS(), api{Region: testkit.Must(cloud.Region(t.Context(), fleet.Scope{}))}
}

func TestPreflightSaysWhatBecomesOfTheNodesOfEachClass(t *testing.T) {
	const pass = "pass: The Nodes of these classes will replace themselves"
	_, ssm := startSSM(t)
	for name, test := range map[string]struct {
		changes
		handlers kubetest.Handlers
		moved    bool
		want     []string // one for each result: its outcome, and words of it
	}{
		"the latest release":            {want: []string{pass}},
		"a pinned release":              {changes: terms(`{alias: al2023@v20251007}`), want: []string{pass}},
		"Bottlerocket without its v":    {changes: terms(`{alias: bottlerocket@1.48.0}`), want: []string{pass}},
		"Windows":                       {changes: terms(`{alias: windows2022@latest}`), want: []string{pass}},
		"a release before the target":   {changes: terms(`{alias: al2023@v20250610}`), want: []string{"blocker: standard-1.34-v20250610/image_id"}},
		"the same of Bottlerocket":      {changes: terms(`{alias: bottlerocket@v1.40.0}`), want: []string{"blocker: aws-k8s-1.34/x86_64/1.40.0"}},
		"the same, once it is too late": {changes: terms(`{alias: bottlerocket@v1.40.0}`), moved: true, want: []string{"warning: has no AMI for v1.34"}},
		"Windows 2025 too early":        {changes: terms(`{alias: windows2025@latest}`), want: []string{"blocker: begins at v1.35"}},
		"a family that is new":          {changes: terms(`{alias: al2027@latest}`), want: []string{"could-not-check: does not know their family"}},
		"an ID and a name":              {changes: terms(`{id: ami-old}, {name: ours-*}`), want: []string{"warning: by ami-old and the name ours-*"}},
		"tags and a parameter":          {changes: terms(`{tags: {a: b}}, {ssmParameter: /ours}`), want: []string{"warning: by tags and the SSM parameter /ours"}},
		"an ID that is still to change": {changes: terms(`{id: ami-old}`), moved: true, want: []string{"warning: are fixed"}},
		"an ID that has been changed": {
			changes: changes{"ec2nodeclasses": `{spec: {amiSelectorTerms: [{id: ami-new}]}}`}, moved: true, want: []string{"pass: no old Node runs one"},
		},
		"an ID that no Node runs, so that nothing shows a change": {
			changes: changes{"nodes": "", "nodeclaims": "", "ec2nodeclasses": terms(`{id: ami-old}`)["ec2nodeclasses"]}, moved: true, want: []string{"warning: start old Nodes"},
		},
		"a class that no pool uses": {changes: changes{"+ec2nodeclasses": `{metadata: {name: spare}, spec: {amiSelectorTerms: [{alias: al2@latest}]}}`}, want: []string{pass}},
		"a pool with no Node yet": {
			changes: changes{"nodes": "", "nodeclaims": "", "ec2nodeclasses": terms(`{alias: al2@latest}`)["ec2nodeclasses"]}, want: []string{"blocker: al2@latest"},
		},
		"a pool of Auto Mode whose class has the same name": {changes: changes{
			"nodes": "", "ec2nodeclasses": terms(`{alias: al2@latest}`)["ec2nodeclasses"], "nodepools": `{spec: {template: {spec: {nodeClassRef: {group: eks.amazonaws.com}}}}}`,
		}},
		"a class that is not ready": {
			changes: changes{"ec2nodeclasses": `{status: {conditions: [{type: Ready, status: "False", message: SubnetsReady=False}]}}`},
			want:    []string{pass, "warning: SubnetsReady=False"},
		},
		"a protected Node":          {changes: changes{"nodes": annotated}, want: []string{pass, "warning: Node w-1: it has karpenter.sh/do-not-disrupt"}},
		"a protected pod":           {changes: changes{"pods": annotated}, want: []string{pass, "warning: Pod shop/web-1"}},
		"one that Karpenter ends":   {changes: changes{"pods": annotated, "nodeclaims": gracePeriod}, want: []string{pass}},
		"pods that cannot be read":  {handlers: kubetest.Handlers{"pods": kubetest.Fail(http.StatusForbidden)}, want: []string{pass, "could-not-check: resource pods"}},
		"a Node with no claim":      {changes: changes{"nodeclaims": ""}, want: []string{pass, "warning: Node w-1: it has no NodeClaim"}},
		"an older API":              {handlers: kubetest.Handlers{"/apis": karpenterAPIs("v1beta1")}, want: []string{"could-not-check: serves karpenter.k8s.aws as v1beta1"}},
		"its Nodes without its API": {handlers: kubetest.Handlers{"/apis": kubetest.Text(`{}`)}, want: []string{"warning: it has no NodeClaim"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := serveKarpenter(t, test.changes, test.handlers)
			if s.api = ssm; test.moved {
				s.cluster = prodAt("v1.34")
			}
			results := testkit.Must(s.checkKarpenter(t.Context(), "v1.34"))
			if !slices.EqualFunc(results, test.want, func(r fleet.Result, want string) bool {
				outcome, words, _ := strings.Cut(want, ": ")
				return string(r.Outcome) == outcome && strings.Contains(fmt.Sprint(r.Message, r.Objects), words)
			}) {
				t.Errorf("got %+v, want %q", results, test.want)
			}
		})
	}
}

func TestSSMIsAskedOnceForAParameterAndNotAgainAfterAFailure(t *testing.T) {
	box, ssm := startSSM(t)
	f := amiFinder{api: ssm, version: "v1.34", exists: map[string]bool{}}
	testkit.Must(f.whyNoAMI(t.Context(), "al2023@latest"))
	testkit.Must(f.whyNoAMI(t.Context(), "al2023@latest"))
	box.Deny("ssm:GetParameter")
	for _, a := range []alias{"bottlerocket@latest", "bottlerocket@latest", "windows2022@latest"} {
		if why, err := f.whyNoAMI(t.Context(), a); fault.CodeOf(err) != fault.Refused {
			t.Errorf("%s: got %q, %v", a, why, err)
		}
	}
	if calls := box.Calls(); len(calls) != 2 {
		t.Errorf("got the calls %v", calls)
	}
}

func TestVerifySaysWhyKarpenterHasNotReplacedANode(t *testing.T) {
	ami, blocked, launch, old := CauseKarpenterAMI, CauseKarpenterBlocked, CauseKarpenterLaunch, CauseOldNodes
	const rolling = "Karpenter is replacing the drifted Nodes of NodePool general"
	ago := func(d time.Duration) string { return time.Now().Add(-d).UTC().Format(time.RFC3339) }
	newClaim := func(age time.Duration, condition string) changes {
		return changes{"+nodeclaims": fmt.Sprintf(`{metadata: {name: general-2, creationTimestamp: %q, labels: {karpenter.sh/nodepool: general}},
			spec: {%s}, status: {conditions: [%s]}}`, ago(age), classRef, condition)}
	}
	protectedFor := func(span string) changes {
		return changes{"pods": fmt.Sprintf(`{metadata: {annotations: {karpenter.sh/do-not-disrupt: %s}}, status: {startTime: %q}}`, span, ago(time.Hour))}
	}
	budgets := func(list string) string { return `{spec: {disruption: {budgets: [` + list + `]}}}` }
	conditions := func(list string) string { return `{status: {conditions: [` + list + `]}}` }
	window := fmt.Sprintf(`{nodes: "0", schedule: "0 %d * * *", duration: 4h}`, time.Now().UTC().Hour())
	shutPDB := kubetest.Budget("web", `{spec: {maxUnavailable: 0}}`, kubetest.Counted(1, 1, 1))

	for name, test := range map[string]struct {
		changes
		handlers kubetest.Handlers
		since    time.Duration // the control plane's update
		cause    fleet.Cause
		alarm    bool
		words    string
	}{
		"nothing in its way": {cause: old, words: rolling},
		"no drift yet":       {changes: changes{"nodeclaims": conditions(`{type: Initialized, status: "True"}`)}, cause: old, words: "has yet to mark"},
		"no NodeClaim":       {changes: changes{"nodeclaims": ""}, cause: old, alarm: true, words: "has no NodeClaim"},
		"no NodePool":        {changes: changes{"nodepools": ""}, cause: old, alarm: true, words: "has no NodePool"},
		"no class":           {changes: changes{"ec2nodeclasses": ""}, cause: old, alarm: true, words: "has no EC2NodeClass"},

		"a fixed AMI, though the claim has drifted": {changes: terms(`{id: ami-old}`), cause: ami, alarm: true, words: "stay old until you give it AMIs for v1.34"},
		"an alias that has ended":                   {changes: terms(`{alias: al2@latest}`), cause: ami, alarm: true, words: "Amazon Linux 2 ends"},
		"an alias that has yet to follow":           {changes: terms(`{alias: al2023@v20250610}`), since: 15 * time.Minute, cause: ami, words: "still resolves"},
		"an alias that has not followed for long":   {changes: terms(`{alias: al2023@v20250610}`), since: time.Hour, cause: ami, alarm: true, words: "aws ssm get-parameter"},
		"terms that match nothing": {
			changes: changes{"ec2nodeclasses": conditions(`{type: AMIsReady, status: "False", reason: AMINotFound}`)}, cause: ami, alarm: true, words: "AMIsReady is False: AMINotFound",
		},

		"a class that is not ready": {
			changes: changes{"ec2nodeclasses": conditions(`{type: Ready, status: "False"}, {type: SubnetsReady, status: "False", message: none match}`)},
			cause:   launch, alarm: true, words: "SubnetsReady is False: none match",
		},
		"a replacement that has just been made": {changes: newClaim(time.Minute, `{type: Launched, status: Unknown, reason: AwaitingReconciliation}`), cause: old, words: rolling},
		"a replacement that EC2 refuses": {
			changes: newClaim(time.Minute, `{type: Launched, status: Unknown, reason: Unauthorized, message: "No. Encoded authorization failure message: hush"}`),
			cause:   launch, alarm: true, words: "Launched is Unknown: No.",
		},
		"a replacement that does not join": {changes: newClaim(11*time.Minute, `{type: Launched, status: "True"}`), cause: launch, alarm: true, words: "NodeClaim general-2"},
		"replacements that never joined": {
			changes: changes{"nodepools": conditions(`{type: NodeRegistrationHealthy, status: "False"}`)}, cause: launch, alarm: true, words: "NodePool general gets no new Nodes",
		},

		"a budget of zero":     {changes: changes{"nodepools": budgets(`{nodes: "0"}`)}, cause: blocked, alarm: true, words: "allow no drifted Node"},
		"a budget's window":    {changes: changes{"nodepools": budgets(window)}, cause: blocked, words: "to be replaced until 20"},
		"a budget that's used": {changes: changes{"nodes": conditions(`{type: Ready, status: "False"}`)}, cause: blocked, alarm: true, words: "use up the disruption budgets"},
		"a budget of zero behind an alias that may yet follow": {
			changes: changes{"nodepools": budgets(`{nodes: "0"}`), "ec2nodeclasses": `{` + oldAMI + `}`}, cause: blocked, alarm: true, words: "allow no drifted Node",
		},
		"a protected Node":               {changes: changes{"nodes": annotated}, cause: blocked, alarm: true, words: "Node w-1 has the annotation"},
		"a protected pod":                {changes: changes{"pods": annotated}, cause: blocked, alarm: true, words: "pod shop/web-1 on Node w-1"},
		"a pod protected for a while":    {changes: protectedFor("2h"), cause: blocked, words: ", until 20"},
		"a pod whose protection is over": {changes: protectedFor("30m"), cause: old, words: rolling},
		"a pod that Karpenter ends":      {changes: changes{"pods": annotated, "nodeclaims": gracePeriod}, cause: old, words: "ends each drain after 1h"},
		"a PDB before the drain":         {changes: changes{"+poddisruptionbudgets": shutPDB}, cause: fleet.CauseDrain, alarm: true, words: "PodDisruptionBudget shop/web"},
		"a PDB in the drain, whatever the class says": {
			changes: changes{"+poddisruptionbudgets": shutPDB, "nodes": leaving, "ec2nodeclasses": ""}, cause: fleet.CauseDrain, alarm: true, words: "PodDisruptionBudget shop/web",
		},
		"pods that would have no place": {
			changes: changes{"+events": `{metadata: {namespace: default}, involvedObject: {kind: NodeClaim, name: general-1},
				reason: DisruptionBlocked, message: Not all pods would schedule}`},
			cause: old, words: "skipped the drifted Node w-1: Not all pods would schedule",
		},

		"a denied read": {handlers: kubetest.Handlers{"nodeclaims": kubetest.Fail(http.StatusForbidden)}, cause: old, words: "verb list, resource nodeclaims"},
		"denied pods":   {handlers: kubetest.Handlers{"pods": kubetest.Fail(http.StatusForbidden)}, cause: old, words: "could not check whether a pod"},
		"an older API":  {handlers: kubetest.Handlers{"/apis": karpenterAPIs("v1beta1")}, cause: old, words: "could not check whether Karpenter will"},
	} {
		t.Run(name, func(t *testing.T) {
			r := snapshot{updates: []update{{created: time.Now().Add(-test.since), sets: map[string]string{versionField: "v1.34"}}}}
			seen := testkit.Must(r.confirmNodes(t.Context(), serveKarpenter(t, test.changes, test.handlers).client, verifyStep))
			wantVerdict(t, seen, fleet.Waiting, "1 Karpenter Node")
			text := fmt.Sprint(seen.Diagnoses)
			if len(seen.Diagnoses) != 1 || seen.Diagnoses[0].Cause != test.cause || seen.Diagnoses[0].Alarm != test.alarm ||
				!strings.Contains(text, test.words) || strings.Contains(text, "hush") || strings.Contains(text, "by itself") {
				t.Errorf("got %+v", seen.Diagnoses)
			}
		})
	}
}

func TestKarpenterIsReadOnceItServesV1EvenIfDiscoveryWasCachedBefore(t *testing.T) {
	var upgraded atomic.Bool
	s := serveKarpenter(t, nil, kubetest.Handlers{"/apis": func(w http.ResponseWriter, r *http.Request) {
		karpenterAPIs(map[bool]string{false: "v1beta1", true: "v1"}[upgraded.Load()])(w, r)
	}})
	testkit.Must(s.client.APIs(t.Context()))
	upgraded.Store(true)
	if k, err := readKarpenter(t.Context(), s.client); err != nil || len(k.Classes) != 1 {
		t.Errorf("got %d classes and the error %v", len(k.Classes), err)
	}
}
