package sandbox

import (
	"fmt"
	"strconv"
)

// launchTemplate is an EC2 launch template. Its versions count from 1.
type launchTemplate struct {
	name     string
	versions []templateImage
}

// templateImage is zero in a template that leaves the image to EKS.
type templateImage struct{ id, kubelet string }

func (t *launchTemplate) version(number string) (templateImage, bool) {
	n, err := strconv.Atoi(number)
	if err != nil || n < 1 || n > len(t.versions) {
		return templateImage{}, false
	}
	return t.versions[n-1], true
}

func (c *EKSCluster) addTemplateVersion(g *eksGroup, kubernetes string) string {
	var image templateImage
	if g.AMIType == amiCustom {
		image = templateImage{c.VPC.region.newID("ami"), kubernetes}
	}
	t := c.VPC.region.templates[g.TemplateID]
	t.versions = append(t.versions, image)
	return strconv.Itoa(len(t.versions))
}

// AddTemplateVersion adds a version to a group's launch template, and returns its number.
// For a custom AMI it has a new image, whose kubelet is of a version such as "1.34".
func (c *EKSCluster) AddTemplateVersion(group, kubernetes string) (number string) {
	c.aws.locked(func() { number = c.addTemplateVersion(c.mustGroup(group), kubernetes) })
	return number
}

// CopyTemplateVersion adds a version that has the image of the group's present one, as a change of its user data does.
func (c *EKSCluster) CopyTemplateVersion(group string) (number string) {
	c.aws.locked(func() {
		g := c.mustGroup(group)
		t := c.VPC.region.templates[g.TemplateID]
		image, _ := t.version(g.TemplateVersion)
		t.versions = append(t.versions, image)
		number = strconv.Itoa(len(t.versions))
	})
	return number
}

// SetTemplateVersion moves a group and its Nodes to a version of its launch template at once, and leaves no update.
func (c *EKSCluster) SetTemplateVersion(group, number string) {
	c.aws.mu.Lock()
	defer c.aws.mu.Unlock()
	g := c.mustGroup(group)
	image, ok := c.VPC.region.templates[g.TemplateID].version(number)
	if !ok {
		panic("sandbox: unknown launch template version " + number)
	}
	kubelet := g.Version
	if g.TemplateVersion = number; g.AMIType == amiCustom {
		g.Version, kubelet = c.version, image.kubelet
	}
	for _, node := range c.groupNodes(group) {
		c.addNode(groupLabels(group, number), kubelet, true)
		c.removeNode(node.Name)
	}
	c.reportWorkloads()
}

func describeLaunchTemplateVersions(r awsRequest) reply {
	id := r.params.Get("LaunchTemplateId")
	t := r.region.templates[id]
	if t == nil {
		return ec2Error(badRequest("InvalidLaunchTemplateId.NotFound"), "The specified launch template, with template ID "+id+", does not exist.")
	}
	numbers := numbered(r.params, "LaunchTemplateVersion.%d")
	if numbers == nil {
		for n := len(t.versions); n > 0; n-- {
			numbers = append(numbers, strconv.Itoa(n))
		}
	}

	type item struct {
		ID     string `xml:"launchTemplateId"`
		Name   string `xml:"launchTemplateName"`
		Number string `xml:"versionNumber"`
		Data   struct {
			Image string `xml:"imageId,omitempty"`
		} `xml:"launchTemplateData"`
	}
	var body struct {
		Items []item `xml:"launchTemplateVersionSet>item"`
		Next  string `xml:"nextToken,omitempty"`
	}
	for _, number := range numbers {
		switch number {
		case "$Latest":
			number = strconv.Itoa(len(t.versions))
		case "$Default":
			number = "1"
		}
		image, ok := t.version(number)
		if !ok {
			return ec2Error(badRequest("InvalidLaunchTemplateId.VersionNotFound"), fmt.Sprintf("Could not find launch template version %s for template %s", number, id))
		}
		found := item{ID: id, Name: t.name, Number: number}
		found.Data.Image = image.id
		body.Items = append(body.Items, found)
	}
	body.Items, body.Next = page(r.region.aws, body.Items, r.params.Get("NextToken"))
	return xmlReply("DescribeLaunchTemplateVersionsResponse", body)
}

// describeImages takes one image-id filter, and names the image as Amazon's builder would.
func describeImages(r awsRequest) reply {
	var body struct {
		Names []string `xml:"imagesSet>item>name"`
	}
	for _, t := range r.region.templates {
		for _, image := range t.versions {
			if image.id == r.params.Get("Filter.1.Value.1") {
				body.Names = append(body.Names, "amazon-eks-node-al2023-"+image.kubelet+"-custom")
			}
		}
	}
	return xmlReply("DescribeImagesResponse", body)
}
