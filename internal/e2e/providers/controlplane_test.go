//go:build e2e

package providers

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/yaml"

	"slipway/internal/capi"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/testkit"
)

// controlPlane is one provider's control plane. Its status is what the provider's controller writes
// once it is at rest, and the server refuses any field that the provider's schema lacks.
type controlPlane struct {
	kind, apiVersion string
	clusterAPI       string // the API version of the Cluster that refers to it
	build            string // the suffix of its versions
	spec, status     string
	templateField    string // empty if it has no Machines
}

const (
	templateByGroup   = "{apiGroup: " + infrastructure + ", kind: AWSMachineTemplate, name: machines}"
	templateByVersion = "{apiVersion: " + infrastructure + "/v1beta2, kind: AWSMachineTemplate, name: machines}"

	since        = `lastTransitionTime: "2026-01-01T00:00:00Z"`
	oldCondition = `status: "True", ` + since
	newCondition = oldCondition + `, reason: Fine, message: "", observedGeneration: ${GENERATION}`
	oldStatus    = "observedGeneration: ${GENERATION}, version: ${VERSION}, replicas: 1, readyReplicas: 1, conditions: [{type: Ready, " + oldCondition + "}]"
	newCounts    = "version: ${VERSION}, replicas: 1, readyReplicas: 1, availableReplicas: 1, upToDateReplicas: 1"
)

var (
	rke2 = controlPlane{
		kind: "RKE2ControlPlane", apiVersion: "v1beta2", clusterAPI: "v1beta2", build: "+rke2r1",
		spec:          "replicas: 1, rolloutStrategy: {}, machineTemplate: {spec: {infrastructureRef: " + templateByGroup + "}}",
		status:        "observedGeneration: ${GENERATION}, " + newCounts + ", conditions: [{type: Available, " + newCondition + "}]",
		templateField: "machineTemplate.spec.infrastructureRef.name",
	}
	k3s = controlPlane{
		kind: "KThreesControlPlane", apiVersion: "v1beta2", clusterAPI: "v1beta2", build: "+k3s1",
		spec:   "replicas: 1, machineTemplate: {infrastructureRef: " + templateByVersion + "}",
		status: oldStatus + ", updatedReplicas: 1", templateField: "machineTemplate.infrastructureRef.name",
	}
	talos = controlPlane{
		kind: "TalosControlPlane", apiVersion: "v1alpha3", clusterAPI: "v1beta1",
		spec:   "replicas: 1, controlPlaneConfig: {controlplane: {generateType: controlplane}}, infrastructureTemplate: " + templateByVersion,
		status: oldStatus, templateField: "infrastructureTemplate.name",
	}
	oldRKE2 = controlPlane{
		kind: "RKE2ControlPlane", apiVersion: "v1beta1", clusterAPI: "v1beta1", build: "+rke2r1",
		spec:   "replicas: 1, rolloutStrategy: {}, machineTemplate: {infrastructureRef: " + templateByVersion + "}",
		status: oldStatus + ", updatedReplicas: 1", templateField: "machineTemplate.infrastructureRef.name",
	}
	kamaji = controlPlane{
		kind: "KamajiControlPlane", apiVersion: "v1alpha2", clusterAPI: "v1beta2", spec: "replicas: 1",
		status: "ready: true, externalManagedControlPlane: true, " + newCounts + ", conditions: [{type: KamajiControlPlaneIsReady, " + newCondition + "}]",
	}
	awsManaged = controlPlane{
		kind: "AWSManagedControlPlane", apiVersion: "v1beta2", clusterAPI: "v1beta2", spec: "region: eu-west-1",
		status: `ready: true, observedGeneration: ${GENERATION}, version: "${VERSION}", conditions: [{type: EKSControlPlaneReady, ` + oldCondition + "}]",
	}
)

func (cp controlPlane) ref() fleet.Ref {
	return fleet.Ref{APIVersion: "controlplane.cluster.x-k8s.io/" + cp.apiVersion, Kind: cp.kind, Name: "cp"}
}

func (cp controlPlane) coreRef(kind, name string) fleet.Ref {
	return fleet.Ref{APIVersion: "cluster.x-k8s.io/" + cp.clusterAPI, Kind: kind, Name: name}
}

// machineSpec has both forms of each reference, and the schema keeps the one that it knows.
func machineSpec(version string) string {
	template := strings.Replace(templateByVersion, "{", "{apiGroup: "+infrastructure+", ", 1)
	return "{clusterName: prod, version: " + version + ", bootstrap: {dataSecretName: unused}, infrastructureRef: " + template + "}"
}

// create makes a cluster at rest: the control plane with the version as it spells it, and a MachineDeployment with no machines.
func (cp controlPlane) create(t *testing.T, role, version string) *cluster {
	t.Helper()
	c := newCluster(t, role, `
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachineTemplate
metadata: {name: machines}
spec: {template: {spec: {instanceType: m5.large, ami: {id: ami-1}}}}
---
apiVersion: ${CORE}
kind: Cluster
metadata: {name: prod}
spec:
  controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, apiVersion: ${API}, kind: ${KIND}, name: cp}
---
apiVersion: ${API}
kind: ${KIND}
metadata: {name: cp}
spec: {version: "`+version+`", `+cp.spec+`}
---
apiVersion: ${CORE}
kind: MachineDeployment
metadata: {name: md}
spec: {clusterName: prod, template: {spec: `+machineSpec(oldVersion+cp.build)+`}}
`, map[string]string{"CORE": "cluster.x-k8s.io/" + cp.clusterAPI, "API": cp.ref().APIVersion, "KIND": cp.kind})
	if cp.templateField != "" {
		c.addMachine(cp, "old", version)
	}
	c.report(cp, version, 1)
	return c
}

func (c *cluster) patch(r fleet.Ref, patch string, subresource ...string) {
	c.t.Helper()
	body := testkit.Must(yaml.YAMLToJSON([]byte(patch)))
	_, err := c.resource(schema.FromAPIVersionAndKind(r.APIVersion, r.Kind)).
		Patch(c.t.Context(), r.Name, types.MergePatchType, body, metav1.PatchOptions{FieldValidation: metav1.FieldValidationStrict}, subresource...)
	must(c.t, err)
}

// report does the provider's part.
func (c *cluster) report(cp controlPlane, version string, generation int) {
	c.t.Helper()
	status := strings.NewReplacer("${VERSION}", version, "${GENERATION}", fmt.Sprint(generation)).Replace(cp.status)
	c.patch(cp.ref(), "status: {"+status+"}", "status")
}

func (c *cluster) addMachine(cp controlPlane, name, version string) {
	c.t.Helper()
	r := cp.coreRef("Machine", name)
	c.add(fmt.Sprintf("apiVersion: %s\nkind: Machine\nmetadata: {name: %s, labels: {cluster.x-k8s.io/control-plane: ''}}\nspec: %s", r.APIVersion, name, machineSpec(version)))
	info := testkit.Must(json.Marshal(corev1.NodeSystemInfo{KubeletVersion: version}))
	c.patch(r, fmt.Sprintf("status: {nodeRef: {name: %s}, nodeInfo: %s, conditions: [{type: NodeHealthy, reason: Fine, message: fine, %s}]}", name, info, oldCondition), "status")
}

func (c *cluster) replaceMachine(cp controlPlane, old, name, version string) {
	c.t.Helper()
	c.addMachine(cp, name, version)
	must(c.t, c.resource(schema.FromAPIVersionAndKind(cp.coreRef("", "").APIVersion, "Machine")).Delete(c.t.Context(), old, metav1.DeleteOptions{}))
}

// discover returns the cluster as the first complete listing has it.
func (c *cluster) discover(kubeconfig fleet.Kubeconfig) (found fleet.Source) {
	c.t.Helper()
	done := errors.New("done")
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
	defer cancel()
	err := capi.Discoverer{}.WatchClusters(ctx, fleet.Target{Kubeconfig: kubeconfig}, func(listing fleet.Listing) error {
		i := slices.IndexFunc(listing.Sources, func(s fleet.Source) bool { return s.UID == c.target.Cluster.Source.UID })
		if i < 0 {
			return nil
		}
		found = listing.Sources[i]
		return done
	})
	if !errors.Is(err, done) {
		c.t.Fatal(err)
	}
	return found
}

func (c *cluster) requireDiscovered(cp controlPlane, version string) {
	c.t.Helper()
	s := c.discover(c.target.Kubeconfig)
	if s.Refusal+s.Rolling != "" || len(s.Groups) < 2 || s.Groups[0].Kind != cp.kind || s.Groups[0].Version != version || (s.Groups[0].Template == "") != (cp.templateField == "") {
		c.t.Fatalf("discovery reports %+v", s)
	}
}

func (c *cluster) planFor(version, image string) (fleet.Plan, error) {
	return c.driver.Plan(c.t.Context(), c.target, testkit.Must(fleet.ParseRequest(version, fleet.Images{Default: image}, false)))
}

// requireDryRun checks that a request meets the server's admission, and changes nothing.
func (c *cluster) requireDryRun(cp controlPlane) {
	c.t.Helper()
	c.forbid("UPDATE", plural(cp.kind), "(object.spec.version.contains('1.34') && has(object.metadata.annotations))")
	c.patch(cp.ref(), "metadata: {annotations: {frozen: 'yes'}}")
	before := kube.Document(c.spec(cp.ref())).Get("version")
	var refusal error // a policy takes effect after a moment
	must(c.t, wait.PollUntilContextTimeout(c.t.Context(), 100*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		_, refusal = c.planFor(newVersion, "ami-2")
		return refusal != nil, nil
	}))
	if fault.CodeOf(refusal) != fault.Invalid || !strings.Contains(refusal.Error(), "a dry run of the change to "+cp.kind) {
		c.t.Errorf("got %v", refusal)
	}
	c.patch(cp.ref(), "metadata: {annotations: null}")
	testkit.Must(c.planFor(newVersion, "ami-2"))
	c.requireField(cp.ref(), "version", before)
}

func (c *cluster) requireField(r fleet.Ref, field, want string) {
	c.t.Helper()
	if got := kube.Document(c.spec(r)).Get(field); got != want {
		c.t.Errorf("%s has %q in spec.%s, want %q", r, got, field, want)
	}
}

func stepOf(plan fleet.Plan, name string) fleet.Step {
	return plan.Steps[slices.IndexFunc(plan.Steps, func(s fleet.Step) bool { return s.Object.Name == name })]
}

func (c *cluster) observe(step fleet.Step, want fleet.Verdict, text string) {
	c.t.Helper()
	seen, err := c.driver.Observe(c.t.Context(), c.target, step)
	must(c.t, err)
	if seen.Verdict != want || !strings.Contains(seen.Summary, text) {
		c.t.Errorf("%s: got %v %q, want %v with %q", step.Title, seen.Verdict, seen.Summary, want, text)
	}
}

// writeControlPlane makes the writes up to the control plane's own.
func (c *cluster) writeControlPlane(plan fleet.Plan) {
	c.t.Helper()
	c.observe(stepOf(plan, "cp"), fleet.NotStarted, "")
	c.write(fleet.Plan{Steps: slices.DeleteFunc(slices.Clone(plan.Steps), func(s fleet.Step) bool { return s.Phase != fleet.PhaseControlPlane })})
}

// holds checks that the control plane is not done, and that the workers are not released.
func (c *cluster) holds(plan fleet.Plan, why string) {
	c.t.Helper()
	c.observe(stepOf(plan, "cp"), fleet.Waiting, why)
	c.observe(stepOf(plan, "md"), fleet.Waiting, why)
}

func (c *cluster) releases(plan fleet.Plan) {
	c.t.Helper()
	c.observe(stepOf(plan, "cp"), fleet.Done, "")
	c.observe(stepOf(plan, "md"), fleet.NotStarted, "")
}

// requirePreflight checks that nothing blocks the plan, and that no check of kubeadm's configs reads as passed.
func (c *cluster) requirePreflight(plan fleet.Plan) {
	c.t.Helper()
	for _, r := range testkit.Must(c.driver.Preflight(c.t.Context(), c.target, plan, nil)) {
		if r.Outcome == fleet.Blocker || r.Outcome == fleet.Pass && (r.Cause == fleet.CauseRemovedFlag || r.Cause == fleet.CauseOldVersion) {
			c.t.Errorf("preflight finds %+v", r)
		}
	}
}

// The API server of these tests stands in for the cluster's own, and is at 1.34 from the start.
func TestAHostedControlPlaneIsDoneOnlyWhenItsProviderAndItsAPIServerAgree(t *testing.T) {
	running := testkit.Must(discovery.NewDiscoveryClientForConfigOrDie(server.Admin).ServerVersion()).GitVersion
	// Each provider spells a version in its own way, in its spec and in its status.
	type spelling struct{ spec, status, full string }
	for _, h := range []struct {
		controlPlane
		from, to, next spelling
	}{
		{kamaji, spelling{"1.33.5", oldVersion, oldVersion}, spelling{running[1:], running, running}, spelling{"1.35.1", "v1.35.1", ""}},
		{awsManaged, spelling{"1.33", "1.33", "v1.33.0"}, spelling{"1.34", "1.34", "v1.34.0"}, spelling{"1.35", "1.35", ""}},
	} {
		t.Run(h.kind, func(t *testing.T) {
			cp, c := h.controlPlane, h.create(t, upgrader, h.from.spec)
			c.report(cp, h.from.status, 1)
			c.requireDiscovered(cp, h.from.full)
			c.requireDryRun(cp)
			plan := testkit.Must(c.planFor(running, "ami-2"))
			c.requirePreflight(plan)

			c.writeControlPlane(plan)
			c.requireField(cp.ref(), "version", h.to.spec)
			c.holds(plan, "has not yet observed generation 2")
			c.report(cp, h.to.status, 1)
			c.holds(plan, "has not yet observed generation 2")
			c.report(cp, h.from.status, 2)
			c.holds(plan, "still reports version")
			c.report(cp, h.to.status, 2)
			c.releases(plan)
			c.write(plan)
			c.requireField(cp.coreRef("MachineDeployment", "md"), "template.spec.version", h.to.full)
			c.settle(cp.coreRef("MachineDeployment", "md"))

			plan = testkit.Must(c.planFor(h.next.spec, "ami-3"))
			c.writeControlPlane(plan)
			c.report(cp, h.next.status, 3)
			c.holds(plan, "the API server reports version "+running)
		})
	}
}

func TestAManagedNodeGroupIsJudgedByTheMinorOfItsNodes(t *testing.T) {
	c := awsManaged.create(t, upgrader, "v1.33.0")
	c.add(`
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSManagedMachinePool
metadata: {name: group}
spec: {amiVersion: 1.33.5-20251001}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata: {name: pool}
spec:
  clusterName: prod
  template:
    spec:
      clusterName: prod
      bootstrap: {dataSecretName: ""}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSManagedMachinePool, name: group}
`)
	pool := awsManaged.coreRef("MachinePool", "pool")
	c.patch(pool, "spec: {replicas: 1}")
	run := func(name, kubelet string) {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
		node.Status.NodeInfo.KubeletVersion, node.Status.Conditions = kubelet, []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		must(t, server.AdminClient().Create(t.Context(), node))
		t.Cleanup(func() { must(t, server.AdminClient().Delete(context.Background(), node)) })
		c.patch(pool, "status: {replicas: 1, readyReplicas: 1, nodeRefs: [{name: "+name+"}]}", "status")
		c.settle(pool)
	}
	run("old", "v1.33.5-eks-113cf36")

	request := testkit.Must(fleet.ParseRequest("1.34", fleet.Images{Workers: map[string]string{"md": "ami-2", "pool": "1.34.1-20251103"}}, false))
	plan := testkit.Must(c.driver.Plan(t.Context(), c.target, request))
	c.requirePreflight(plan)
	c.writeControlPlane(plan)
	c.requireField(awsManaged.ref(), "version", "v1.34.0")

	// The provider renews the token in the Secret only once the update is over.
	secret := fleet.Ref{APIVersion: "v1", Kind: "Secret", Name: "prod-kubeconfig"}
	c.patch(secret, "data: {value: ''}")
	c.observe(stepOf(plan, "pool"), fleet.Waiting, "has not yet observed")
	c.report(awsManaged, "1.34", 2)
	if seen, err := c.driver.Observe(t.Context(), c.target, stepOf(plan, "pool")); fleet.CauseOf(err) != fleet.CauseCredential {
		t.Errorf("without an answer from the API server, got %+v and %v", seen, err)
	}
	c.patch(secret, "data: {value: "+base64.StdEncoding.EncodeToString(server.AdminKubeconfig(t))+"}")
	c.observe(stepOf(plan, "pool"), fleet.NotStarted, "")
	c.write(plan)
	c.requireField(pool, "template.spec.version", "v1.34.0")
	c.requireField(stepOf(plan, "group").Object, "amiVersion", "1.34.1-20251103")
	c.settle(pool)
	c.observe(stepOf(plan, "pool"), fleet.Waiting, "old is still at v1.33.5")
	run("new", "v1.34.1-eks-c39b1d0")
	c.observe(stepOf(plan, "pool"), fleet.Done, "")
	c.settle(awsManaged.coreRef("MachineDeployment", "md"))
	c.observe(plan.Steps[len(plan.Steps)-1], fleet.Done, "Verified 1 Node ready at v1.34")
}

func TestAVersionInAK3sConfigBlocksTheUpgrade(t *testing.T) {
	c := k3s.create(t, upgrader, oldVersion+k3s.build)
	c.add("apiVersion: bootstrap.cluster.x-k8s.io/v1beta2\nkind: KThreesConfigTemplate\nmetadata: {name: agents}\nspec: {template: {spec: {version: v1.32.4+k3s1}}}")
	md := k3s.coreRef("MachineDeployment", "md")
	c.patch(md, "spec: {template: {spec: {bootstrap: {configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KThreesConfigTemplate, name: agents}}}}}")
	c.settle(md)
	c.patch(k3s.ref(), "spec: {kthreesConfigSpec: {version: v1.33.5+k3s1}}")
	c.report(k3s, oldVersion+k3s.build, 2)
	if got := c.finds(c.mustPlan(""), fleet.CauseOldVersion); got.Outcome != fleet.Blocker || len(got.Objects) != 2 {
		t.Errorf("preflight finds %+v", got)
	}
}

func TestARoleThatLacksAKindAffectsOnlyItsClusters(t *testing.T) {
	kubeadm := ownCluster(t, upgrader, kindOf("AWS", "v1beta2"), "instanceType: m5.large")
	other := rke2.create(t, "slipway-observer", oldVersion+rke2.build)
	if got := other.finds(other.mustPlan(""), fleet.CausePermission); got.Outcome != fleet.Blocker || !strings.Contains(fmt.Sprint(got.Objects), "verb patch, resource rke2controlplanes") {
		t.Errorf("preflight finds %+v", got)
	}

	earlier := strings.NewReplacer("      - rke2controlplanes\n", "", "slipway", "earlier").Replace(string(testkit.Must(os.ReadFile("../../../docs/rbac.yaml"))))
	path := filepath.Join(t.TempDir(), "rbac.yaml")
	must(t, os.WriteFile(path, []byte(earlier), 0o600))
	kubeconfig := server.Kubeconfig(t, path, "earlier", "earlier")
	must(t, wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		_, err := capi.Discoverer{}.CheckAccess(ctx, fleet.Target{Kubeconfig: kubeconfig}) // a role takes effect after a moment
		return err == nil, nil
	}))
	if s := kubeadm.discover(kubeconfig); s.Refusal != "" || s.Version != oldVersion {
		t.Errorf("the kubeadm cluster is %+v", s)
	}
	if s := other.discover(kubeconfig); !strings.Contains(s.Refusal, "RKE2ControlPlane cp cannot be read") || !strings.Contains(s.Refusal, "rke2controlplanes") {
		t.Errorf("the RKE2 cluster is %+v", s)
	}
}

func TestAControlPlaneWithMachinesIsDoneOnlyWhenItsStatusAndItsMachinesAgree(t *testing.T) {
	for _, cp := range []controlPlane{rke2, k3s, talos, oldRKE2} {
		t.Run(cp.kind+" "+cp.apiVersion, func(t *testing.T) {
			from, to := oldVersion+cp.build, newVersion+cp.build
			c := cp.create(t, upgrader, from)
			c.requireDiscovered(cp, from)
			c.requireDryRun(cp)
			plan := testkit.Must(c.planFor(strings.TrimPrefix(newVersion, "v"), "ami-2"))
			c.requirePreflight(plan)

			c.writeControlPlane(plan)
			c.requireField(cp.ref(), "version", to)
			c.requireField(cp.ref(), cp.templateField, plan.Steps[0].Object.Name)
			c.holds(plan, "has not yet observed generation 2")
			c.report(cp, to, 2)
			c.holds(plan, "old is still at "+from)
			c.replaceMachine(cp, "old", "new", to)
			c.report(cp, to, 1)
			c.holds(plan, "has not yet observed generation 2")
			c.report(cp, to, 2)
			c.releases(plan)
			c.write(plan)
			c.requireField(cp.coreRef("MachineDeployment", "md"), "template.spec.version", to)
			c.settle(cp.coreRef("MachineDeployment", "md"))

			// No version tells an old Machine from a new one when only the image changes.
			plan = testkit.Must(c.planFor(to, "ami-3"))
			c.writeControlPlane(plan)
			c.report(cp, to, 3)
			c.observe(stepOf(plan, "cp"), fleet.Waiting, "new was made from an earlier template")
			c.replaceMachine(cp, "new", "newer", to)
			c.releases(plan)
		})
	}
}
