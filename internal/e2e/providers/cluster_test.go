//go:build e2e

package providers

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"

	"slipway/internal/capi"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

const (
	oldVersion, newVersion = "v1.33.5", "v1.34.3"
	slipwayUser            = "system:serviceaccount:slipway:slipway"
)

// cluster is the objects of a cluster named prod, at rest with no machines, in a namespace of its own.
type cluster struct {
	t      *testing.T
	driver capi.Driver
	target fleet.Target
}

var namespaces int

// newCluster creates what an upgrade reads of a cluster template. Slipway gets the rights of docs/rbac.yaml, in the role.
func newCluster(t *testing.T, role, manifest string, values map[string]string) *cluster {
	t.Helper()
	namespaces++
	c := &cluster{t: t}
	c.target.Kubeconfig = server.Kubeconfig(t, "../../../docs/rbac.yaml", "slipway", "slipway")
	c.target.Cluster.Source = fleet.Source{Namespace: fmt.Sprint("case-", namespaces), Name: "prod"}
	server.Bind(t, slipwayUser, role, c.target.Cluster.Source.Namespace)
	// The API server stands in for the cluster's own, too.
	must(t, server.AdminClient().Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: c.target.Cluster.Source.Namespace, Name: "prod-kubeconfig"},
		Data:       map[string][]byte{"value": server.AdminKubeconfig(t)},
	}))
	c.add(substitute(manifest, values))
	return c
}

func (c *cluster) resource(kind schema.GroupVersionKind) dynamic.ResourceInterface {
	return dynamic.NewForConfigOrDie(server.Admin).Resource(kind.GroupVersion().WithResource(plural(kind.Kind))).Namespace(c.target.Cluster.Source.Namespace)
}

// readKinds matches the kinds of a provider that an upgrade reads.
var readKinds = regexp.MustCompile(`(MachineTemplate|MachinePool|ControlPlane|KThreesConfigTemplate)$`)

func (c *cluster) add(manifest string) {
	c.t.Helper()
	for documents := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifest)); ; {
		object := &unstructured.Unstructured{}
		err := documents.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return
		}
		must(c.t, err)
		kind := object.GroupVersionKind()
		if slices.Contains(coreKinds, kind.GroupKind()) || readKinds.MatchString(kind.Kind) {
			c.create(object)
		}
	}
}

// create does the part of Cluster API's webhooks and controllers: the label, and a status that is up to date.
func (c *cluster) create(object *unstructured.Unstructured) {
	c.t.Helper()
	kind := object.GroupVersionKind()
	for _, core := range coreKinds {
		if core.Group == kind.Group && slices.Contains(coreKinds, kind.GroupKind()) {
			serve(c.t, core.WithVersion(kind.Version))
		} else if served[core] == "" {
			serve(c.t, core.WithVersion("v1beta2"))
		}
	}
	serve(c.t, kind)
	object.SetNamespace(c.target.Cluster.Source.Namespace)
	object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{"cluster.x-k8s.io/cluster-name": "prod"}))
	isGroup := slices.Contains([]string{"KubeadmControlPlane", "MachineDeployment", "MachinePool"}, kind.Kind)
	if isGroup {
		must(c.t, unstructured.SetNestedField(object.Object, int64(0), "spec", "replicas"))
	}
	if kind.Kind == "MachineDeployment" {
		must(c.t, unstructured.SetNestedStringMap(object.Object, object.GetLabels(), "spec", "selector", "matchLabels"))
	}
	created, err := c.resource(kind).Create(c.t.Context(), object, metav1.CreateOptions{FieldValidation: metav1.FieldValidationIgnore})
	must(c.t, err)
	if kind.Kind == "Cluster" {
		c.target.Cluster.Source.UID = string(created.GetUID())
	}
	if isGroup {
		c.settle(fleet.Ref{APIVersion: object.GetAPIVersion(), Kind: kind.Kind, Name: object.GetName()})
	}
}

// settle has a group say that it has seen its spec.
func (c *cluster) settle(group fleet.Ref) {
	c.t.Helper()
	resource := c.resource(schema.FromAPIVersionAndKind(group.APIVersion, group.Kind))
	generation := testkit.Must(resource.Get(c.t.Context(), group.Name, metav1.GetOptions{})).GetGeneration()
	_, err := resource.Patch(c.t.Context(), group.Name, types.MergePatchType, fmt.Appendf(nil, `{"status":{"observedGeneration":%d}}`, generation), metav1.PatchOptions{}, "status")
	must(c.t, err)
}

// variable matches clusterctl's innermost ${NAME}, with its default or its prefix to cut.
var variable = regexp.MustCompile(`\$\{([A-Z0-9_]+)(?:(:?[=-]|#)([^{}]*))?\}`)

func substitute(manifest string, values map[string]string) string {
	common := map[string]string{"CLUSTER_NAME": "prod", "KUBERNETES_VERSION": oldVersion, "CTLPLANE_KUBEADM_EXTRA_CONFIG": "", "WORKERS_KUBEADM_EXTRA_CONFIG": ""}
	for variable.MatchString(manifest) {
		manifest = variable.ReplaceAllStringFunc(manifest, func(text string) string {
			match := variable.FindStringSubmatch(text)
			value, set := values[match[1]]
			if !set {
				value, set = common[match[1]]
			}
			switch {
			case match[2] == "#":
				return strings.TrimPrefix(value, match[3])
			case set:
				return value
			case match[2] != "":
				return match[3]
			}
			return "example"
		})
	}
	return manifest
}

// ownCluster is the cluster of testdata, on templates of the kind with this spec.
func ownCluster(t *testing.T, role string, kind schema.GroupVersionKind, spec string) *cluster {
	t.Helper()
	manifest := string(testkit.Must(os.ReadFile("testdata/cluster-template.yaml")))
	return newCluster(t, role, manifest, map[string]string{"GROUP": kind.Group, "VERSION": kind.Version, "KIND": kind.Kind, "SPEC": "{" + spec + "}"})
}

func (c *cluster) plan(images fleet.Images, options fleet.Options) (fleet.Plan, error) {
	request := testkit.Must(fleet.ParseRequest(newVersion, images, false))
	request.Options = testkit.Must(fleet.ParseOptions(options, nil))
	return c.driver.Plan(c.t.Context(), c.target, request)
}

func (c *cluster) mustPlan(image string) fleet.Plan {
	c.t.Helper()
	plan, err := c.plan(fleet.Images{Default: image}, fleet.Options{})
	must(c.t, err)
	return plan
}

func (c *cluster) refuses(image, want string) {
	c.t.Helper()
	if _, err := c.plan(fleet.Images{Default: image}, fleet.Options{}); err == nil || !strings.Contains(err.Error(), want) {
		c.t.Errorf("with the image %q, got %v, want a refusal with %q", image, err, want)
	}
}

// finds returns preflight's gravest result for the cause.
func (c *cluster) finds(plan fleet.Plan, cause fleet.Cause) fleet.Result {
	c.t.Helper()
	results, err := c.driver.Preflight(c.t.Context(), c.target, plan, nil)
	must(c.t, err)
	results = slices.DeleteFunc(results, func(r fleet.Result) bool { return r.Cause != cause })
	return slices.MinFunc(results, func(a, b fleet.Result) int {
		return slices.Index(fleet.Outcomes, a.Outcome) - slices.Index(fleet.Outcomes, b.Outcome)
	})
}

// write makes each write of the plan.
func (c *cluster) write(plan fleet.Plan) {
	c.t.Helper()
	for _, step := range plan.Steps {
		if len(step.Changes) > 0 {
			_, err := c.driver.Apply(c.t.Context(), c.target, step)
			must(c.t, err)
		}
	}
}

// spec returns an object's spec as the server stores it.
func (c *cluster) spec(r fleet.Ref) map[string]any {
	c.t.Helper()
	object, err := c.resource(schema.FromAPIVersionAndKind(r.APIVersion, r.Kind)).Get(c.t.Context(), r.Name, metav1.GetOptions{})
	must(c.t, err)
	return object.Object["spec"].(map[string]any)
}
