package eks

import (
	"context"
	"slices"
	"strings"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"slipway/internal/aws"
	"slipway/internal/display"
	"slipway/internal/eks/ekstypes"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// update is a job of EKS. The zero value stands for none.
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

// running holds for a status that this code does not know, too.
func (u update) running() bool { return u.id != "" && !u.succeeded() && !u.failed() }

// owner returns the names by which EKS finds the updates of a group or an add-on. Without them it looks at the cluster's.
func owner(object fleet.Ref) (group, addon *string) {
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
	in.NodegroupName, in.AddonName = owner(object)
	out, err := a.EKS.DescribeUpdate(ctx, in)
	if err = a.Explain(err, "describe the update "+display.Sanitize(id)); err != nil {
		return update{}, unlessGone(err)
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
		case types.UpdateParamTypeLaunchTemplateVersion:
			u.sets[templateField] = value
		}
	}
	return u, nil
}

// updates returns all that an object has had, the oldest first. EKS lists only IDs, in no order,
// so each is described, but for those that ended has. It adds to that.
// An update that was seen before counts even if the list is too old to have it, or an earlier one would pass for the latest.
func (a api) updates(ctx context.Context, object fleet.Ref, ended map[string]update, seen string) (all []update, err error) {
	in := &eks.ListUpdatesInput{Name: &a.name}
	in.NodegroupName, in.AddonName = owner(object)
	var ids []string
	if err := aws.EachPage(ctx, eks.NewListUpdatesPaginator(a.EKS, in), func(page *eks.ListUpdatesOutput) { ids = append(ids, page.UpdateIds...) }); err != nil {
		return nil, unlessGone(a.Explain(err, "list the updates of "+object.String()))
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

func unlessGone(err error) error {
	if fault.CodeOf(err) == fault.NotFound {
		return nil
	}
	return err
}
