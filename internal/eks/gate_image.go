package eks

import (
	"cmp"
	"context"
	"slices"
	"time"

	"slipway/internal/fleet"
)

// imageLabel is the source of Node.Image: the ID of the AMI that a managed Node has booted.
const imageLabel = "eks.amazonaws.com/nodegroup-image"

// imagesOf returns the Nodes' AMIs, each once.
func imagesOf(nodes []fleet.Node) (ids []string) {
	for _, n := range nodes {
		if !slices.Contains(ids, n.Image) {
			ids = append(ids, n.Image)
		}
	}
	return ids
}

// imageID returns the AMI that a value of the group's imageField stands for, or "" if AWS does not say.
func (a api) imageID(ctx context.Context, g group, value string) (string, error) {
	if !g.Custom() {
		id, err := a.releaseAMI(ctx, g, value)
		return id, onlyOutage(err)
	} else if value == g.LaunchTemplateVersion {
		return g.Release, nil
	}
	image, err := a.amiIfReadable(ctx, g, value)
	return image.id, err
}

// readImage looks up the AMI that a patch moves its group to. The kubelet's version may not change, so only that tells new Nodes from old.
func (a api) readImage(ctx context.Context, step fleet.Step, r *snapshot) (err error) {
	if step.Phase != fleet.PhaseWorkers || !keepsMinor(step) {
		return nil
	}
	var g group
	if len(r.groups) > 0 {
		g = r.groups[0]
	} else if g, err = a.group(ctx, step.Object.Name); err != nil {
		return onlyOutage(err)
	}
	value := changeOf(step).New
	if g.Custom() && r.recreated(step) { // it may have another launch template
		value = g.LaunchTemplateVersion
	}
	r.image, _ = a.imageID(ctx, g, value) // the Nodes' ages then decide, so an outage of SSM holds no step
	return nil
}

// hasWrongAMI reports whether a group has taken a launch template version that lacks the patch's AMI, as a tool's own version may.
func (r snapshot) hasWrongAMI(step fleet.Step) bool {
	id, moved := r.object.fields[releaseField], makesChange(step, r.object.fields[templateField]) || r.recreated(step)
	return changeOf(step).Field == templateField && moved && (slices.Contains(step.Replaces, id) || r.image != "" && id != r.image)
}

// hasNewImage returns the test of whether one of a group's Nodes has booted the step's image.
// If the AMI is unknown, it is that of the newest Node, provided that Node is no older than the update.
func (r snapshot) hasNewImage(step fleet.Step, nodes []fleet.Node) func(fleet.Node) bool {
	began := r.jobOf(step).created
	if r.recreated(step) {
		began = cmp.Or(began, r.object.created)
	}
	since := func(n fleet.Node) bool { return !began.IsZero() && !n.Created.Before(began.Truncate(time.Second)) }
	want := r.image
	if want == "" && len(nodes) > 0 {
		if newest := slices.MaxFunc(nodes, func(a, b fleet.Node) int { return a.Created.Compare(b.Created) }); since(newest) {
			want = newest.Image
		}
	}
	return func(n fleet.Node) bool {
		if n.Image != "" {
			return n.Image == want
		}
		return since(n)
	}
}

// awaitOldImage is the gate of a group that EKS has finished with, while Nodes that do not show the step's image remain.
// If nothing names that AMI, they may run it all the same, so an approver may vouch for them.
func (r snapshot) awaitOldImage(step fleet.Step, old []fleet.Machine, seen fleet.Observation) fleet.Observation {
	if r.image != "" {
		seen.Diagnoses = append(seen.Diagnoses, fleet.Diagnosis{
			Cause: CauseOldNodes, Machine: old[0].Name, Summary: "Node " + old[0].Name + " does not run " + r.image,
			Evidence: []string{"EKS has finished with the group. Drain each such Node and terminate its instance, and the group starts a new one"},
			Command:  fleet.Kubectl("get", "nodes", "-l", "eks.amazonaws.com/nodegroup="+step.Object.Name, "-L", imageLabel),
		})
		return seen
	}
	var issues []fleet.HealthIssue
	for _, m := range old {
		issues = append(issues, fleet.HealthIssue{
			Key:     "The image of Node " + m.Name,
			Message: "Nothing tells whether Node " + m.Name + " runs " + changeOf(step).New + ": replace it, or waive this",
		})
	}
	unproven := fleet.Done.Because("EKS has %s at %s, and an approver has vouched for its Nodes", step.Object, changeOf(step).New)
	if left := step.Untolerated(issues); len(left) > 0 {
		unproven = fleet.Unhealthy("proof of an AMI", left)
	}
	unproven.Job, unproven.Score = seen.Job, seen.Score
	return unproven
}
