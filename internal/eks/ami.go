package eks

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"slipway/internal/aws"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/preflight"
)

// ami is the custom AMI of one version of a launch template. The zero value means unknown.
type ami struct {
	id   string
	name string // empty if Slipway may not read it
	arch string // likewise
}

func (i ami) String() string {
	if i.name == "" {
		return i.id
	}
	return i.name + " (" + i.id + ")"
}

// minor returns the Kubernetes minor in the AMI's name, or 0. Nothing else shows it before a Node boots.
func (i ami) minor() int { return preflight.MinorIn(i.name) }

// ami reads the AMI of one version of a group's launch template. Versions are immutable, so the result is cached.
func (a api) ami(ctx context.Context, g group, version string) (ami, error) {
	id, err := cached(a, g.templateID+" "+version, func() (id string, err error) {
		out, err := a.EC2.DescribeLaunchTemplateVersions(ctx, &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: &g.templateID, Versions: []string{version}})
		for _, v := range orZero(out).LaunchTemplateVersions {
			id = aws.Text(orZero(v.LaunchTemplateData).ImageId)
		}
		return id, a.Explain(err, "read version "+version+" of the launch template "+g.LaunchTemplate)
	})
	if err != nil || id == "" {
		return ami{}, err
	}
	image, err := a.describeAMI(ctx, id)
	return image, onlyOutage(err)
}

// describeAMI returns at least the ID, even with an error.
func (a api) describeAMI(ctx context.Context, id string) (ami, error) {
	return cached(a, id, func() (ami, error) {
		found := ami{id: id}
		out, err := a.EC2.DescribeImages(ctx, &ec2.DescribeImagesInput{Filters: []types.Filter{{Name: new("image-id"), Values: []string{id}}}, IncludeDeprecated: new(true)})
		for _, image := range orZero(out).Images {
			found.name, found.arch = aws.Text(image.Name), kubernetesArch(string(image.Architecture))
		}
		return found, a.Explain(err, "read the AMI "+id)
	})
}

// amiIfReadable is like ami, but returns an unknown AMI if AWS refuses the read.
func (a api) amiIfReadable(ctx context.Context, g group, version string) (ami, error) {
	image, err := a.ami(ctx, g, version)
	return image, onlyOutage(err)
}

// onlyOutage drops every error that a retry would not fix.
func onlyOutage(err error) error {
	if fault.CodeOf(err) != fault.Unavailable {
		return nil
	}
	return err
}

// empty reports whether the group has a custom AMI, and no Node to show that AMI's kubelet version.
func (g group) empty(nodes []fleet.Node) bool { return g.Custom() && len(nodesOf(g.Name, nodes)) == 0 }

// minorUnknown reports whether neither a Node nor its AMI's name shows the group's minor.
func (g group) minorUnknown(nodes []fleet.Node) bool { return g.empty(nodes) && g.ami.minor() == 0 }

// gateEmpty is the gate of an empty custom-AMI group that EKS has updated. Before is its previous AMI.
func (g group) gateEmpty(step fleet.Step, before ami) fleet.Observation {
	switch minor := g.ami.minor(); {
	case minor == minorOf(step.Version):
		return fleet.Done.Because("%s has no Node, and its AMI %s is named for %s", g.ref, g.ami, step.Version)
	case minor != 0, g.ami.id != "" && g.ami.id == before.id:
		return g.awaitAMI(step)
	case g.ami.id != "" && before.id != "":
		return fleet.Done.Because("%s has the new AMI %s. Its kubelet was not checked, since it has no Node", g.ref, g.ami)
	}
	return g.awaitAMIProof(step)
}

// verifyEmpty holds the last step while an empty custom-AMI group would start old Nodes.
// EKS reports the cluster's version for such a group, whatever its AMI is.
func verifyEmpty(step fleet.Step, groups []group, nodes []fleet.Node) fleet.Observation {
	for _, g := range groups {
		switch minor := g.ami.minor(); {
		case !g.empty(nodes), minor == minorOf(step.Version):
		case minor != 0:
			return g.awaitAMI(step)
		case !slices.Contains(step.Pools, g.Name):
			if seen := g.awaitAMIProof(step); seen.Verdict != fleet.Done {
				return seen
			}
		}
	}
	return fleet.Observation{Verdict: fleet.Done}
}

func (g group) awaitAMI(step fleet.Step) fleet.Observation {
	seen := fleet.Waiting.Because("Waiting for you to give %s an AMI for %s, or to delete it: it has no Node, and would start them from %s", g.ref, step.Version, g.ami)
	seen.Diagnoses = []fleet.Diagnosis{{
		Cause: fleet.CauseKubelet, Alarm: true, Summary: g.ref.String() + " would start Nodes from " + g.ami.String(),
		Evidence: []string{
			"That is the AMI of version " + g.LaunchTemplateVersion + " of the launch template " + g.LaunchTemplate,
			"If the AMI's name misleads, scale the group to one: its Node then decides",
		},
	}}
	return seen
}

// awaitAMIProof waits until a Node shows the AMI's version, or an approver waives the check.
func (g group) awaitAMIProof(step fleet.Step) fleet.Observation {
	issues := []fleet.HealthIssue{{
		Key:     g.ref.String() + " with launch template version " + g.LaunchTemplateVersion,
		Message: g.ref.String() + " has no Node, and nothing else tells whether its custom AMI is for " + step.Version + ": scale it to one, or waive this",
	}}
	if len(step.Untolerated(issues)) > 0 {
		return fleet.Unhealthy("proof of an AMI", issues)
	}
	return fleet.Done.Because("%s has no Node, and an approver has vouched for its AMI", g.ref)
}
