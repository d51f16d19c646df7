package sandbox

import (
	"cmp"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/yaml"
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
	Role          string // its service account's
	Configuration string
	Edited        bool   // someone changed it with kubectl, and only PRESERVE keeps that
	Namespace     string // empty means its default, which is kube-system
	Tags          map[string]string

	Status string // only reported
}

type eksAddon struct {
	EKSAddon

	arn    string
	issues []eksIssue
}

// addon returns nil if it is not installed.
func (c *EKSCluster) addon(name string) *eksAddon {
	if i := slices.IndexFunc(c.addons, func(a *eksAddon) bool { return a.Name == name }); i >= 0 {
		return c.addons[i]
	}
	return nil
}

func (c *EKSCluster) installAddons(specs []EKSAddon) {
	for _, spec := range specs {
		spec.Version, spec.Status = cmp.Or(spec.Version, c.aws.defaultAddon(spec.Name, c.version)), eksActive
		c.addons = append(c.addons, &eksAddon{EKSAddon: spec, arn: c.VPC.region.arn("eks", "addon/"+c.Name+"/"+spec.Name+"/"+string(uuid.NewUUID()))})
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
	var names []string
	for _, a := range c.addons {
		names = append(names, a.Name)
	}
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
	return c.submit(EKSResource{Addon: r.name}, r.eksInput, c.beginAddon)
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
		if u.doom != "" {
			problem := u.doomed(a.Name)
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
		if !admits(v.Settings, setting) {
			return eksInvalid("ConfigurationValue provided in request is not supported: $.%s is not defined in the schema", setting)
		}
	}
	return nil
}

// Addon returns an add-on as it is now.
func (c *EKSCluster) Addon(name string) (a EKSAddon) {
	c.aws.locked(func() { a = must(c.addon(name), c.has(EKSResource{Addon: name})).EKSAddon })
	return a
}
