package eks

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"slipway/internal/aws"
	"slipway/internal/diagnose"
	"slipway/internal/display"
	"slipway/internal/eks/ekstypes"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// update is an asynchronous EKS update. The zero value means none.
type update struct {
	id, kind string
	status   types.UpdateStatus
	created  time.Time
	sets     map[string]string // the fields of a plan that it changes, with their new values
	errors   []types.ErrorDetail
}

func (u update) succeeded() bool { return u.status == types.UpdateStatusSuccessful }

func (u update) failed() bool {
	return u.status == types.UpdateStatusFailed || u.status == types.UpdateStatusCancelled
}

// running is also true for an unknown status.
func (u update) running() bool { return u.id != "" && !u.succeeded() && !u.failed() }

// updateTarget returns the parameters that select the updates of a group or an add-on. With neither, EKS returns the cluster's.
func updateTarget(object fleet.Ref) (group, addon *string) {
	switch object.Kind {
	case ekstypes.NodeGroupKind:
		return &object.Name, nil
	case addonKind:
		return nil, &object.Name
	}
	return nil, nil
}

// update returns the zero update if EKS does not know the ID.
func (a api) update(ctx context.Context, object fleet.Ref, id string) (update, error) {
	in := &eks.DescribeUpdateInput{Name: &a.name, UpdateId: &id}
	in.NodegroupName, in.AddonName = updateTarget(object)
	out, err := a.EKS.DescribeUpdate(ctx, in)
	if err = a.Explain(err, "describe the update "+display.Sanitize(id)); err != nil {
		return update{}, fault.IgnoreNotFound(err)
	}
	found := orZero(out.Update)
	u := update{
		id: display.Sanitize(id), kind: display.Sanitize(string(found.Type)), status: found.Status, created: sdk.ToTime(found.CreatedAt),
		errors: found.Errors, sets: map[string]string{},
	}
	for _, param := range found.Params {
		switch value := aws.Text(param.Value); param.Type {
		case types.UpdateParamTypeVersion:
			u.sets[versionField] = "v" + strings.TrimPrefix(value, "v")
		case types.UpdateParamTypeAddonVersion:
			u.sets[addonField] = value
		case types.UpdateParamTypeReleaseVersion:
			u.sets[releaseField] = value
		case types.UpdateParamTypeLaunchTemplateVersion:
			u.sets[templateField] = value
		}
	}
	return u, nil
}

// updates returns all of an object's updates, the oldest first. EKS lists only IDs, in no order, so each is
// described unless it is cached in ended. The list is eventually consistent, so the update that was seen before
// is always included: otherwise an earlier one could be mistaken for the latest.
func (a api) updates(ctx context.Context, object fleet.Ref, ended map[string]update, seen string) (all []update, err error) {
	in := &eks.ListUpdatesInput{Name: &a.name}
	in.NodegroupName, in.AddonName = updateTarget(object)
	var ids []string
	if err := aws.EachPage(ctx, eks.NewListUpdatesPaginator(a.EKS, in), func(page *eks.ListUpdatesOutput) { ids = append(ids, page.UpdateIds...) }); err != nil {
		return nil, fault.IgnoreNotFound(a.Explain(err, "list the updates of "+object.String()))
	}
	if seen != "" && !slices.Contains(ids, seen) {
		ids = append(ids, seen)
	}
	for _, id := range ids {
		u, known := ended[id]
		if !known {
			if u, err = a.update(ctx, object, id); err != nil {
				return nil, err
			}
		}
		if u.succeeded() || u.failed() {
			ended[id] = u
		}
		all = append(all, u)
	}
	slices.SortStableFunc(all, func(u, v update) int { return u.created.Compare(v.created) })
	return all, nil
}

// causes maps each error code of an update to a cause. A code that AWS adds later counts as Unknown.
var causes = map[types.ErrorCode]fleet.Cause{
	types.ErrorCodeSubnetNotFound:               CauseNetwork,
	types.ErrorCodeSecurityGroupNotFound:        CauseNetwork,
	types.ErrorCodeVpcIdNotFound:                CauseNetwork,
	types.ErrorCodeEniLimitReached:              CauseInterfaces,
	types.ErrorCodeIpNotAvailable:               CauseAddresses,
	types.ErrorCodeInsufficientFreeAddresses:    CauseAddresses,
	types.ErrorCodeNodeCreationFailure:          CauseNodeCreation,
	types.ErrorCodePodEvictionFailure:           CauseEviction,
	types.ErrorCodeConfigurationConflict:        CauseAddonConflict,
	types.ErrorCodeInsufficientNumberOfReplicas: CauseAddonReplicas,
	types.ErrorCodeAdmissionRequestDenied:       CauseAddonAdmission,
	types.ErrorCodeUnsupportedAddonModification: CauseAddonModified,
	types.ErrorCodeK8sResourceNotFound:          CauseAddonModified,
	types.ErrorCodeAccessDenied:                 CauseEKSRole,
	types.ErrorCodeOperationNotPermitted:        CauseEKSRole,
	types.ErrorCodeClusterUnreachable:           CauseEKSUnreachable,
	types.ErrorCodeUnknown:                      CauseUpdateFailed,
}

// failure is the observation for a failed update. It stops the upgrade at the step until someone retries.
func (u update) failure(step fleet.Step, e fleet.HostedCluster) fleet.Observation {
	args := []string{"eks", "describe-update", "--region", e.Scope.Region, "--name", e.Name, "--update-id", u.id}
	if flag := map[string]string{ekstypes.NodeGroupKind: "--nodegroup-name", addonKind: "--addon-name"}[step.Object.Kind]; flag != "" {
		args = append(args, flag, step.Object.Name)
	}
	template := fleet.Diagnosis{
		Cause: CauseUpdateFailed, Summary: fmt.Sprintf("its status is %s, and EKS gives no reason", u.status), Command: fleet.Command("aws", args...), Alarm: true,
	}
	var found []fleet.Diagnosis
	for _, detail := range u.errors[:min(len(u.errors), diagnose.Limit)] {
		d := template
		d.Cause, d.Summary = cmp.Or(causes[detail.ErrorCode], d.Cause), display.Sanitize(string(detail.ErrorCode)+": "+aws.Text(detail.ErrorMessage))
		if len(detail.ResourceIds) > 0 {
			d.Evidence = []string{display.Sanitize("EKS names " + display.ListNames(detail.ResourceIds))}
		}
		found = append(found, d)
	}
	if len(found) == 0 {
		found = append(found, template)
	}
	return failed(step, found)
}

func failed(step fleet.Step, why []fleet.Diagnosis) fleet.Observation {
	retry := "starts"
	if step.Tool != "" {
		retry = "asks for"
	}
	seen := fleet.Drifted.Because("The update of %s failed: %s. Retry %s it again", step.Object, why[0].Summary, retry)
	seen.Diagnoses = why
	return seen
}
