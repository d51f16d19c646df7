package eks

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"slipway/internal/aws"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/preflight"
)

// EKS refreshes insights only once a day. An error goes stale sooner than other findings, since someone may have just fixed it.
const (
	insightMaxAge = time.Hour
	errorMaxAge   = 10 * time.Minute
	dailyMaxAge   = 30 * time.Hour // for readiness, which leaves the refresh to EKS
)

// refreshPause is the minimum time between two refreshes. An older refresh may have been for the previous minor.
const refreshPause = 10 * time.Minute

// addonInsight is in the name of the insight that fails while an add-on does not support the target.
const addonInsight = "add-on version compatibility"

// insights are EKS's findings for one target.
type insights struct {
	byStatus map[types.InsightStatusValue][]fleet.Offender
	oldest   time.Time // zero if there is no insight, or one has no refresh time
}

// checkInsights blocks on an insight with an error, whether or not EKS itself would. For a request it refreshes stale insights, which changes nothing in the cluster.
func (s survey) checkInsights(ctx context.Context, plan fleet.Plan) ([]fleet.Result, error) {
	target := plan.To
	// The refresh is read first, or one that ended between the two reads would seem to have left the insights stale.
	var refresh eks.DescribeInsightsRefreshOutput
	var unread error
	if !s.rehearsal {
		refresh, unread = s.api.lastRefresh(ctx)
	}
	found, err := s.api.insights(ctx, target)
	if err != nil {
		return nil, err
	}
	errs, life := found.byStatus[types.InsightStatusValueError], insightMaxAge
	if s.rehearsal {
		life = dailyMaxAge
	} else if len(errs) > 0 {
		life = errorMaxAge
	}
	age := ""
	if !found.oldest.IsZero() {
		age = fmt.Sprintf(", as of %s (%s before this check)", found.oldest.UTC().Format("2006-01-02 15:04 UTC"), display.Duration(max(0, time.Since(found.oldest))))
	}
	k := preflight.Check{Cause: CauseInsight}
	if i := slices.IndexFunc(errs, func(c fleet.Offender) bool { return strings.Contains(c.Name, addonInsight) }); i >= 0 && s.updatesAddonsFirst(plan) {
		k.Found(fleet.Warn, "EKS reports an error that the plan fixes before the control plane"+age, []fleet.Offender{errs[i]})
		errs = slices.Delete(errs, i, i+1)
	}
	k.Found(fleet.Blocker, "EKS reports errors for "+target+age, errs)
	k.Found(fleet.Warn, "EKS reports warnings for "+target+age, found.byStatus[types.InsightStatusValueWarning])
	k.Found(fleet.Unchecked, "EKS could not evaluate some insights"+age, found.byStatus[types.InsightStatusValueUnknown])
	if time.Since(found.oldest) < life {
		return k.OrPass("Every upgrade insight for " + target + " passes" + age), nil
	}

	stale := "EKS's insights for " + target + " are stale" + age
	if len(found.byStatus) == 0 {
		stale = "EKS has no upgrade insights for " + target + " yet"
	}
	if s.rehearsal {
		k.Add(fleet.NewResult(CauseInsight, fleet.Unchecked, stale+": refresh them in the EKS console, or wait for EKS to do so"))
		return k.Results(), nil
	}
	running := refresh.Status == types.InsightsRefreshStatusInProgress
	recent := running || time.Since(sdk.ToTime(refresh.StartedAt)) < refreshPause
	if unread == nil && !recent {
		unread = s.api.refreshInsights(ctx)
	}
	result := fleet.NewResult(CauseInsight, fleet.Unchecked, stale)
	switch {
	case onlyOutage(unread) != nil && fleet.CauseOf(unread) != aws.CauseBusy:
		return nil, unread
	case unread != nil:
		result.Message += ": " + fault.MessageOf(unread)
	case !recent, running:
		result.Message, result.RerunAfter = stale+", and a refresh is under way", maxPolls*s.poll
	default:
		result.Message += ", though a refresh has just ended as " + display.Sanitize(string(refresh.Status))
	}
	k.Add(result)
	return k.Results(), nil
}

func (a api) insights(ctx context.Context, target string) (insights, error) {
	found := insights{byStatus: map[types.InsightStatusValue][]fleet.Offender{}}
	var times []time.Time
	pages := eks.NewListInsightsPaginator(a.EKS, &eks.ListInsightsInput{ClusterName: &a.name, Filter: &types.InsightsFilter{
		Categories: []types.Category{types.CategoryUpgradeReadiness}, KubernetesVersions: []string{strings.TrimPrefix(target, "v")},
	}})
	err := aws.EachPage(ctx, pages, func(page *eks.ListInsightsOutput) {
		for _, insight := range page.Insights {
			state := orZero(insight.InsightStatus)
			if !slices.Contains(state.Status.Values(), state.Status) {
				state.Status = types.InsightStatusValueUnknown
			}
			offender := fleet.Offender{Name: "Insight “" + aws.Text(insight.Name) + "”", Detail: aws.Text(state.Reason)}
			found.byStatus[state.Status], times = append(found.byStatus[state.Status], offender), append(times, sdk.ToTime(insight.LastRefreshTime))
		}
	})
	if len(times) > 0 {
		found.oldest = slices.MinFunc(times, time.Time.Compare)
	}
	return found, a.Explain(err, "list the insights of "+a.name)
}

// lastRefresh returns the zero value if no refresh was ever started.
func (a api) lastRefresh(ctx context.Context) (eks.DescribeInsightsRefreshOutput, error) {
	out, err := a.EKS.DescribeInsightsRefresh(ctx, &eks.DescribeInsightsRefreshInput{ClusterName: &a.name})
	return orZero(out), fault.IgnoreNotFound(a.Explain(err, "follow a refresh of the insights of "+a.name))
}

func (a api) refreshInsights(ctx context.Context) error {
	_, err := a.EKS.StartInsightsRefresh(ctx, &eks.StartInsightsRefreshInput{ClusterName: &a.name})
	return a.Explain(err, "refresh the insights of "+a.name)
}

const freeAddresses = 5

func (a api) checkSubnets(ctx context.Context, ids []string) ([]fleet.Result, error) {
	if len(ids) == 0 {
		return []fleet.Result{fleet.NewResult(CauseAddresses, fleet.Unchecked, "EKS names no subnet of the cluster")}, nil
	}
	free := map[string]int32{}
	// Unlike an ID parameter, a filter does not fail for a deleted subnet.
	pages := ec2.NewDescribeSubnetsPaginator(a.EC2, &ec2.DescribeSubnetsInput{Filters: []ec2types.Filter{{Name: new("subnet-id"), Values: ids}}})
	err := aws.EachPage(ctx, pages, func(page *ec2.DescribeSubnetsOutput) {
		for _, subnet := range page.Subnets {
			free[sdk.ToString(subnet.SubnetId)] = sdk.ToInt32(subnet.AvailableIpAddressCount)
		}
	})
	if err != nil {
		return nil, a.Explain(err, "read the subnets of "+a.name)
	}
	var short []fleet.Offender
	for _, id := range ids {
		if n, exists := free[id]; !exists {
			short = append(short, fleet.Offender{Name: "Subnet " + id, Detail: "it does not exist"})
		} else if n < freeAddresses {
			short = append(short, fleet.Offender{Name: "Subnet " + id, Detail: fmt.Sprintf("%d free", n)})
		}
	}
	k := preflight.Check{Cause: CauseAddresses}
	k.Found(fleet.Blocker, "EKS needs five free addresses in each cluster subnet", short)
	return k.OrPass("Each cluster subnet has five free addresses"), nil
}
