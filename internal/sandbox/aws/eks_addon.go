package awssim

import (
	"cmp"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/yaml"

	"slipway/internal/sandbox/k8s"
	kubesim "slipway/internal/sandbox/kube"
	"slipway/internal/sandbox/sim"
)

const (
	addonCNI   = "vpc-cni"
	addonDNS   = "coredns"
	addonProxy = "kube-proxy"
	addonEBS   = "aws-ebs-csi-driver"

	preserve = "PRESERVE"
)

// EKSAddon is a managed add-on: what to install, or how it is now.
type EKSAddon struct {
	Name          string
	Version       string // empty means the default for the cluster's version
	Role          string // the IAM role of its service account
	Configuration string
	Edited        bool   // someone changed it with kubectl; only an update with PRESERVE keeps the change
	Namespace     string // empty means its default, which is kube-system
	Tags          map[string]string

	Status string // output only
}

type eksAddon struct {
	EKSAddon

	arn    string
	issues []eksIssue
}

// addon returns nil if it is not installed.
func (c *EKSCluster) addon(name string) *eksAddon {
	return sim.Find(c.addons, func(a *eksAddon) bool { return a.Name == name })
}

func (c *EKSCluster) installAddons(specs []EKSAddon) {
	for _, spec := range specs {
		spec.Version, spec.Status = cmp.Or(spec.Version, c.aws.defaultAddon(spec.Name, c.version)), eksActive
		c.addons = append(c.addons, &eksAddon{EKSAddon: spec, arn: c.VPC.Region.arn("eks", "addon/"+c.Name+"/"+spec.Name+"/"+string(uuid.NewUUID()))})
	}
	for _, w := range addonWorkloads {
		if a := c.addon(w.addon); a != nil {
			w.namespace = a.Namespace
			c.install(w, a.Version)
		} else if w.addon != addonEBS {
			c.install(w, c.aws.defaultAddon(w.addon, c.version))
		}
	}
}

func (c *EKSCluster) listAddons(r eksRequest) (reply, error) {
	names := sim.Map(c.addons, func(a *eksAddon) string { return a.Name })
	slices.Sort(names)
	return eksPage(c.aws, "addons", names, r.query("nextToken")), nil
}

func (c *EKSCluster) describeAddon(r eksRequest) (reply, error) {
	a := c.addon(r.name)
	if a == nil {
		return reply{}, eksNotFound("addon", r.name)
	}
	type addon struct {
		Name          string            `json:"addonName"`
		ARN           string            `json:"addonArn"`
		Cluster       string            `json:"clusterName"`
		Version       string            `json:"addonVersion"`
		Status        string            `json:"status"`
		Role          string            `json:"serviceAccountRoleArn,omitzero"`
		Configuration string            `json:"configurationValues,omitzero"`
		Health        eksHealth         `json:"health"`
		Namespace     map[string]string `json:"namespaceConfig,omitzero"`
		Tags          map[string]string `json:"tags,omitzero"`
	}
	health := eksHealth{append([]eksIssue{}, a.issues...)}
	body := addon{a.Name, a.arn, c.Name, a.Version, a.Status, a.Role, a.Configuration, health, nil, a.Tags}
	if a.Namespace != "" {
		body.Namespace = map[string]string{"namespace": a.Namespace}
	}
	return jsonReply(map[string]addon{"addon": body}), nil
}

func (c *EKSCluster) updateAddon(r eksRequest) (reply, error) {
	return c.submit(EKSResource{Addon: r.name}, r.input.eksInput, c.beginAddon)
}

func (c *EKSCluster) beginAddon(u *eksUpdate, in eksInput) error {
	a := c.addon(u.Resource.Addon)
	target := cmp.Or(in.AddonVersion, a.Version)
	release, _ := c.aws.addonVersion(a.Name, target)
	if !slices.Contains(release.Kubernetes, c.version) {
		return eksInvalid("Addon version specified is not supported")
	}
	if err := release.check(in.ConfigurationValues); err != nil {
		return err
	}
	if jump := minorOf(target) - minorOf(a.Version); a.Name == addonCNI && max(jump, -jump) > 1 {
		return eksInvalid("Updating VPC-CNI can only go up or down 1 minor version at a time")
	}
	u.Type, u.Target, u.params = "AddonUpdate", target, []eksParam{{"AddonVersion", target}}
	a.Version, a.Role, a.Configuration = target, in.ServiceAccountRoleArn, in.ConfigurationValues
	a.Edited = a.Edited && in.ResolveConflicts == preserve

	c.after(2, func() { a.Status = eksUpdating })
	c.after(3, func() {
		if u.failCode != "" {
			problem := u.injectedError(a.Name)
			u.fail(problem)
			a.Status, a.issues = "UPDATE_FAILED", []eksIssue{{problem.Code, problem.Message}}
			return
		}
		u.Status, a.Status, a.issues = updateSuccessful, eksActive, nil
		c.rollOut(a.Name, target)
	})
	return nil
}

// check takes a configuration as JSON or as YAML, as EKS does.
func (v AddonVersion) check(configuration string) error {
	var settings map[string]json.RawMessage
	if err := yaml.Unmarshal([]byte(configuration), &settings); err != nil {
		return err
	}
	for setting := range settings {
		if !matchesFilter(v.Settings, setting) {
			return eksInvalid("ConfigurationValue provided in request is not supported: $.%s is not defined in the schema", setting)
		}
	}
	return nil
}

// Addon returns an add-on as it is now.
func (c *EKSCluster) Addon(name string) (a EKSAddon) {
	c.aws.locked(func() { a = sim.Must(c.addon(name), c.checkExists(EKSResource{Addon: name})).EKSAddon })
	return a
}

const (
	addonRegistry = "602401143452.dkr.ecr.eu-west-1.amazonaws.com/"
	addonReplicas = 2 // of a Deployment
	rolloutSteps  = 2
)

// eksWorkload is a DaemonSet or a Deployment that an add-on runs.
type eksWorkload struct {
	addon, kind, name, image string
	namespace                string // empty means kube-system

	stepsLeft int // steps until its rollout is over
}

var addonWorkloads = []eksWorkload{
	{addon: addonCNI, kind: k8s.KindDaemonSet, name: "aws-node", image: "amazon-k8s-cni"},
	{addon: addonProxy, kind: k8s.KindDaemonSet, name: "kube-proxy", image: "eks/kube-proxy"},
	{addon: addonDNS, kind: k8s.KindDeployment, name: "coredns", image: "eks/coredns"},
	{addon: addonEBS, kind: k8s.KindDaemonSet, name: "ebs-csi-node", image: "eks/aws-ebs-csi-driver"},
	{addon: addonEBS, kind: k8s.KindDeployment, name: "ebs-csi-controller", image: "eks/aws-ebs-csi-driver"},
}

func (c *EKSCluster) workloadObject(w *eksWorkload, tag string) k8s.Object {
	o := c.NewWorkload(w.kind, cmp.Or(w.namespace, metav1.NamespaceSystem), w.name, addonRegistry+w.image+":"+tag)
	if w.kind == k8s.KindDeployment {
		o.Spec.Replicas = new(addonReplicas)
	}
	return o
}

func (c *EKSCluster) install(w eksWorkload, tag string) {
	c.workloads = append(c.workloads, &w)
	c.Store.Ensure(c.workloadObject(&w, tag))
}

// rollOut changes an add-on's image. The status is stale, and so looks complete, for one step. Pods are replaced during the next.
func (c *EKSCluster) rollOut(addon, tag string) {
	for _, w := range c.workloads {
		if w.addon == addon {
			o := c.workloadObject(w, tag)
			c.Store.Merge(o.Key(), o)
			w.stepsLeft = rolloutSteps
			c.run(func(int) bool { w.stepsLeft = max(0, w.stepsLeft-1); return w.stepsLeft == 0 })
		}
	}
}

func (c *EKSCluster) reportWorkloads() {
	// Fargate and Auto Mode Nodes run none of the DaemonSets.
	daemons := kubesim.CountPods(sim.Filter(c.Store.List(k8s.KindNode), func(node *k8s.Record) bool { return node.Labels[labelComputeType] == "" }))
	for _, w := range c.workloads {
		if r := c.Store.Get(k8s.Key{Kind: w.kind, Namespace: cmp.Or(w.namespace, metav1.NamespaceSystem), Name: w.name}); r != nil && w.stepsLeft < rolloutSteps {
			c.Store.SetStatus(r.Key(), w.status(r.Generation, daemons))
		}
	}
}

func (w *eksWorkload) status(generation int64, daemons kubesim.PodCount) k8s.Status {
	if w.kind == k8s.KindDaemonSet {
		daemons.Ready = max(0, daemons.Ready-w.stepsLeft)
		st := daemons.Status(generation)
		st.UpdatedNumberScheduled = max(0, daemons.Desired-w.stepsLeft)
		return st
	}
	st := kubesim.DeploymentStatus(generation, addonReplicas, addonReplicas-w.stepsLeft)
	st.UpdatedReplicas -= w.stepsLeft
	return st
}
