package awssim

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/uuid"

	"slipway/internal/sandbox/sim"
)

const (
	amiCustom = "CUSTOM"
	lastAL2   = 32 // the last minor with Amazon Linux 2 images
)

// EKSGroup is a managed node group: what to add, or how it is now.
type EKSGroup struct {
	Name    string
	Nodes   int    // its desired size
	Version string // empty means the cluster's
	AMIType string // empty means AL2023_x86_64_STANDARD
	Release string // empty means the recommended one; for a custom AMI it is output only, and the AMI's ID

	// TemplateVersion is the launch template's version, or empty without one. Give "1" to add a group with a template. The AMI type CUSTOM always has one.
	TemplateVersion string

	Status string // empty means ACTIVE
	Tags   map[string]string

	TemplateID string // output only
}

type eksGroup struct {
	EKSGroup

	arn   string
	image nodeImage
}

// group returns nil if there is no such group.
func (c *EKSCluster) group(name string) *eksGroup {
	return sim.Find(c.groups, func(g *eksGroup) bool { return g.Name == name })
}

func (c *EKSCluster) mustGroup(name string) *eksGroup {
	return sim.Must(c.group(name), c.checkExists(EKSResource{Group: name}))
}

func (c *EKSCluster) addGroup(spec EKSGroup) {
	region := c.VPC.Region
	g := &eksGroup{EKSGroup: spec, arn: region.arn("eks", "nodegroup/"+c.Name+"/"+spec.Name+"/"+string(uuid.NewUUID()))}
	g.Version, g.AMIType, g.Status = cmp.Or(g.Version, c.version), cmp.Or(g.AMIType, defaultAMIType), cmp.Or(g.Status, eksActive)
	if g.AMIType == amiCustom || g.TemplateVersion != "" {
		g.TemplateID = region.newID("lt")
		region.templates[g.TemplateID] = &launchTemplate{name: c.Name + "-" + g.Name}
		g.TemplateVersion = c.addTemplateVersion(g, g.Version)
	}
	if g.AMIType == amiCustom {
		g.image, _ = region.templates[g.TemplateID].version(g.TemplateVersion)
		g.Release = g.image.id
	} else {
		release := sim.Must(c.aws.release(g.AMIType, g.Version, g.Release))
		g.Release, g.image = release.version(), release.image()
	}
	c.groups = append(c.groups, g)
	for range g.Nodes {
		c.addNode(groupLabels(g.Name, g.TemplateVersion), g.image, true)
	}
}

func (c *EKSCluster) listNodegroups(r eksRequest) (reply, error) {
	names := sim.Map(c.groups, func(g *eksGroup) string { return g.Name })
	return eksPage(c.aws, "nodegroups", names, r.query("nextToken")), nil
}

type eksTemplateRef struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Version string `json:"version"`
}

type eksHealth struct {
	Issues []eksIssue `json:"issues"`
}

type eksIssue struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (c *EKSCluster) describeNodegroup(r eksRequest) (reply, error) {
	g := c.group(r.name)
	if g == nil {
		return reply{}, eksNotFound("node group", r.name)
	}
	type nodegroup struct {
		Name     string            `json:"nodegroupName"`
		ARN      string            `json:"nodegroupArn"`
		Cluster  string            `json:"clusterName"`
		Version  string            `json:"version"`
		Release  string            `json:"releaseVersion"`
		AMIType  string            `json:"amiType"`
		Status   string            `json:"status"`
		Scaling  map[string]int    `json:"scalingConfig"`
		Template eksTemplateRef    `json:"launchTemplate,omitzero"`
		Health   eksHealth         `json:"health"`
		Tags     map[string]string `json:"tags,omitzero"`
	}
	body := nodegroup{
		Name: g.Name, ARN: g.arn, Cluster: c.Name, Version: g.Version, Release: g.Release, AMIType: g.AMIType, Status: g.Status,
		Scaling: map[string]int{"minSize": min(1, g.Nodes), "desiredSize": g.Nodes, "maxSize": 2*g.Nodes + 1},
		Health:  eksHealth{[]eksIssue{}}, Tags: g.Tags,
	}
	if t := r.region.templates[g.TemplateID]; t != nil {
		body.Template = eksTemplateRef{g.TemplateID, t.name, g.TemplateVersion}
	}
	return jsonReply(map[string]nodegroup{"nodegroup": body}), nil
}

func (c *EKSCluster) updateNodegroupVersion(r eksRequest) (reply, error) {
	return c.submit(EKSResource{Group: r.name}, r.input.eksInput, c.beginGroup)
}

func (c *EKSCluster) beginGroup(u *eksUpdate, in eksInput) error {
	g := c.group(u.Resource.Group)
	target := cmp.Or(in.Version, c.version)
	roll := &eksRoll{cluster: c, group: g, update: u, version: target, template: g.TemplateVersion}
	u.Type, u.Target = "VersionUpdate", target
	switch custom := g.AMIType == amiCustom; {
	case custom && in.Version != "":
		return eksInvalid("You cannot specify the field kubernetesVersion when using custom AMIs")
	case custom && in.ReleaseVersion != "":
		return eksInvalid("You cannot specify the field releaseVersion when using custom AMIs")
	case custom && in.LaunchTemplate == nil:
		return eksInvalid("Launch template details can't be null for Custom ami type node group")
	case target != c.version && target != g.Version:
		return eksInvalid("Nodegroup Kubernetes version should be equal to Cluster kubernetes version %s or NodeGroup kubernetes version %s", c.version, g.Version)
	case strings.HasPrefix(g.AMIType, "AL2_") && minorOf(target) > lastAL2:
		return eksInvalid("AMI Type %s is only supported for kubernetes versions 1.32 or earlier", g.AMIType)
	case !custom:
		// An earlier release is accepted, as the user guide has allowed since 2021. The API reference still says otherwise.
		release, err := c.aws.release(g.AMIType, target, in.ReleaseVersion)
		if err != nil {
			return err
		}
		u.Target, roll.release, roll.image = cmp.Or(in.ReleaseVersion, target), release.version(), release.image()
		u.params = []eksParam{{"Version", target}, {"ReleaseVersion", roll.release}}
	}

	if ref := in.LaunchTemplate; ref != nil {
		t := c.VPC.Region.templates[g.TemplateID]
		if t == nil || (ref.ID == "") == (ref.Name == "") || ref.ID != g.TemplateID && ref.Name != t.name {
			return eksInvalid("Give either the ID or the name of the launch template that the node group was created with")
		}
		image, ok := t.version(ref.Version)
		if !ok {
			return eksInvalid("Launch template %s has no version %s", g.TemplateID, ref.Version)
		}
		roll.template = ref.Version
		u.params = append(u.params, eksParam{"LaunchTemplateName", t.name}, eksParam{"LaunchTemplateVersion", ref.Version})
		if g.AMIType == amiCustom {
			// EKS cannot inspect a custom AMI, so the group reports the cluster's version whatever its Nodes run.
			u.Target, roll.release, roll.image = ref.Version, image.id, image
		}
	}
	c.run(roll.step)
	return nil
}

// Group returns a group as it is now.
func (c *EKSCluster) Group(name string) (g EKSGroup) {
	c.aws.locked(func() { g = c.mustGroup(name).EKSGroup })
	return g
}

// SetGroupStatus changes only what DescribeNodegroup says.
func (c *EKSCluster) SetGroupStatus(name, status string) {
	c.aws.locked(func() { c.mustGroup(name).Status = status })
}

// AddGroup adds a group and its Nodes. A group that is deleted and added again gets a new ARN.
func (c *EKSCluster) AddGroup(g EKSGroup) {
	c.aws.locked(func() { c.addGroup(g); c.reportWorkloads() })
}

// DeleteGroup removes a group and its Nodes at once, and cancels its update.
func (c *EKSCluster) DeleteGroup(name string) {
	c.aws.mu.Lock()
	defer c.aws.mu.Unlock()
	gone := c.mustGroup(name)
	c.groups = slices.DeleteFunc(c.groups, func(g *eksGroup) bool { return g == gone })
	for _, u := range c.updates {
		if u.Resource.Group == name && u.Status == updateInProgress {
			u.Status = "Cancelled"
		}
	}
	for _, node := range c.groupNodes(name) {
		c.removeNode(node.Name)
	}
	c.reportWorkloads()
}
