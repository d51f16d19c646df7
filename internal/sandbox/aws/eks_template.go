package awssim

import (
	"fmt"
	"strconv"
)

// launchTemplate is an EC2 launch template. Its versions count from 1.
type launchTemplate struct {
	name     string
	versions []nodeImage // zero where it leaves the image to EKS
}

func (t *launchTemplate) version(number string) (nodeImage, bool) {
	n, err := strconv.Atoi(number)
	if err != nil || n < 1 || n > len(t.versions) {
		return nodeImage{}, false
	}
	return t.versions[n-1], true
}

func (c *EKSCluster) addTemplateVersion(g *eksGroup, kubernetes string) string {
	t := c.VPC.Region.templates[g.TemplateID]
	var image nodeImage
	if g.AMIType == amiCustom {
		image = nodeImage{id: c.VPC.Region.newID("ami"), kubelet: kubernetes, os: "Amazon Linux 2023", arch: "amd64", serial: len(t.versions)}
	}
	return t.add(image)
}

func (t *launchTemplate) add(image nodeImage) (number string) {
	t.versions = append(t.versions, image)
	return strconv.Itoa(len(t.versions))
}

// AddTemplateVersion adds a version to a group's launch template, and returns its number.
// For a custom AMI, the version gets a new image for that Kubernetes minor, such as "1.34".
func (c *EKSCluster) AddTemplateVersion(group, kubernetes string) (number string) {
	c.aws.locked(func() { number = c.addTemplateVersion(c.mustGroup(group), kubernetes) })
	return number
}

// CopyTemplateVersion adds a launch template version with the group's current image, as a change of user data does.
func (c *EKSCluster) CopyTemplateVersion(group string) (number string) {
	c.aws.locked(func() {
		g := c.mustGroup(group)
		t := c.VPC.Region.templates[g.TemplateID]
		image, _ := t.version(g.TemplateVersion)
		number = t.add(image)
	})
	return number
}

// SetTemplateVersion moves a group and its Nodes to a launch template version at once, without recording an update.
func (c *EKSCluster) SetTemplateVersion(group, number string) {
	c.aws.mu.Lock()
	defer c.aws.mu.Unlock()
	g := c.mustGroup(group)
	image, ok := c.VPC.Region.templates[g.TemplateID].version(number)
	if !ok {
		panic("sandbox: unknown launch template version " + number)
	}
	if g.TemplateVersion = number; g.AMIType == amiCustom {
		g.Version, g.Release, g.image = c.version, image.id, image
	}
	for _, node := range c.groupNodes(group) {
		c.addNode(groupLabels(group, number), g.image, true)
		c.removeNode(node.Name)
	}
	c.reportWorkloads()
}

// describeLaunchTemplateVersions takes one version, by its number, which is all that Slipway asks for.
func describeLaunchTemplateVersions(r awsRequest) reply {
	id, number := r.params.Get("LaunchTemplateId"), r.params.Get("LaunchTemplateVersion.1")
	t := r.region.templates[id]
	if t == nil {
		return ec2Error(badRequest("InvalidLaunchTemplateId.NotFound"), "The specified launch template, with template ID "+id+", does not exist.")
	}
	image, ok := t.version(number)
	if !ok {
		return ec2Error(badRequest("InvalidLaunchTemplateId.VersionNotFound"), fmt.Sprintf("Could not find launch template version %s for template %s", number, id))
	}
	return xmlReply("DescribeLaunchTemplateVersionsResponse", struct {
		ID     string `xml:"launchTemplateVersionSet>item>launchTemplateId"`
		Name   string `xml:"launchTemplateVersionSet>item>launchTemplateName"`
		Number string `xml:"launchTemplateVersionSet>item>versionNumber"`
		Image  string `xml:"launchTemplateVersionSet>item>launchTemplateData>imageId,omitempty"`
	}{id, t.name, number, image.id})
}

// describeImages takes one image-id filter, and names the image as Amazon's builder would.
func describeImages(r awsRequest) reply {
	var body struct {
		Name string `xml:"imagesSet>item>name,omitempty"`
		Arch string `xml:"imagesSet>item>architecture,omitempty"`
	}
	for _, t := range r.region.templates {
		for _, image := range t.versions {
			if image.id == r.params.Get("Filter.1.Value.1") {
				body.Name, body.Arch = fmt.Sprintf("amazon-eks-node-al2023-%s-custom-%d", image.kubelet, image.serial+1), "x86_64"
			}
		}
	}
	return xmlReply("DescribeImagesResponse", body)
}
