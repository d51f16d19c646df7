package eks

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"slipway/internal/aws"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// Apply starts the step's update, and returns its ID. A retry with the same token starts no second update.
// A Conflict means that the object has changed, and the next observation will say how.
func (d *Driver) Apply(ctx context.Context, t fleet.Target, step fleet.Step) (job string, err error) {
	m := d.stepCache(t, step)
	defer m.mu.Unlock()
	// Apply does not wait for a slot: its deadline runs from the observation that allowed the write.
	a, err := d.api(ctx, t.Cluster.Hosted.Scope, t.Cluster.Hosted.Name)
	if err == nil {
		job, err = a.apply(ctx, step, t.Cluster, m.snapshot != nil && m.snapshot.needsRerun(step))
	}
	if fault.CodeOf(err) == fault.Unavailable {
		m.writeErr = err
		m.backOff(d.poll)
	}
	return job, err
}

func (a api) apply(ctx context.Context, step fleet.Step, known fleet.Cluster, again bool) (string, error) {
	if step.Attempt.Token == "" { // the SDK would generate a new one for each call
		return "", fault.Errorf(fault.Refused, "no request token is stored for %s", step.Object)
	}
	// EKS has no compare-and-swap, and treats an older version as a rollback. So the object is read again just before the write.
	var r snapshot
	if err := a.readObjects(ctx, step, &r); err != nil {
		return "", err
	}
	change := changeOf(step)
	value := r.object.fields[change.Field]
	if r.planMismatch(step, known.Hosted.Endpoint) != "" || ownerOf(known, r.cluster, r.object).Tool != "" || value != change.Old && (value != change.New || !again) {
		return "", fault.Errorf(fault.Conflict, "%s changed just before the write", step.Object)
	}
	if goesBack(step) && !step.Reverts {
		return "", fault.Errorf(fault.Refused, "%s would go back to an older image, which only a revert may do", step.Object)
	}

	var started *types.Update
	if err := a.WriteEKS("update "+step.Object.String(), func(client *eks.Client) (err error) {
		started, err = a.send(ctx, client, step, r)
		return err
	}); err != nil {
		return "", err
	}
	if id := aws.Text(orZero(started).Id); id != "" {
		return id, nil
	}
	return "", fleet.CauseAWS.Errorf(fault.Unavailable, "EKS answered the update of %s with no ID", step.Object)
}

// goesBack reports whether a step names an older release or launch template version than its group has.
func goesBack(step fleet.Step) bool {
	return slices.ContainsFunc(step.Changes, func(c fleet.Change) bool {
		return (c.Field == releaseField || c.Field == templateField) && fleet.CompareReleases(c.New, c.Old) < 0
	})
}

func (a api) send(ctx context.Context, client *eks.Client, step fleet.Step, r snapshot) (*types.Update, error) {
	// The prefix shows in CloudTrail, and pads the token to the 33 characters that EKS requires.
	token := "slipway-" + step.Attempt.Token
	change := changeOf(step)
	version := strings.TrimPrefix(step.Version, "v")
	switch step.Object.Kind {
	case clusterKind:
		// Where EKS enforces its insights, an approver's override of them needs Force to take effect.
		out, err := client.UpdateClusterVersion(ctx, &eks.UpdateClusterVersionInput{
			Name: &a.name, Version: &version, ClientRequestToken: &token, Force: slices.Contains(step.Overridden, CauseInsight),
		})
		return orZero(out).Update, err
	case addonKind:
		// Omitting the role would reset it to the Node's role. Pod identities are kept only if they are omitted.
		out, err := client.UpdateAddon(ctx, &eks.UpdateAddonInput{
			ClusterName: &a.name, AddonName: &step.Object.Name, AddonVersion: &change.New, ClientRequestToken: &token,
			ServiceAccountRoleArn: r.addon.role, ConfigurationValues: r.addon.configuration, ResolveConflicts: types.ResolveConflictsPreserve,
		})
		return orZero(out).Update, err
	}

	in := &eks.UpdateNodegroupVersionInput{
		ClusterName: &a.name, NodegroupName: &step.Object.Name, ClientRequestToken: &token,
		Force: step.Forced(),
	}
	// Send only one: EKS refuses a version for a custom AMI, and a template that the plan does not change may have newer versions.
	if change.Field == templateField {
		in.LaunchTemplate = &types.LaunchTemplateSpecification{Id: &r.groups[0].templateID, Version: &change.New}
	} else {
		in.Version = &version
	}
	for _, c := range step.Changes {
		if c.Field == releaseField { // without it, EKS takes the latest
			in.ReleaseVersion = &c.New
		}
	}
	out, err := client.UpdateNodegroupVersion(ctx, in)
	return orZero(out).Update, err
}
