package eks

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"slipway/internal/aws"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/preflight"
)

// EKS refreshes insights once a day by itself. An error is stale sooner than the rest, since someone may have just fixed it.
const (
	insightLife = time.Hour
	errorLife   = 10 * time.Minute
)

// refreshPause is the least time between two refreshes. One from before that may have been for the previous minor.
const refreshPause = 10 * time.Minute

// addonInsight is in the name of the insight that fails while an add-on does not support the target.
const addonInsight = "add-on version compatibility"

// insights are EKS's findings for one target.
type insights struct {
	byStatus map[types.InsightStatusValue][]fleet.Offender
	oldest   time.Time // zero if there is none, or one does not say
}

// checkInsights blocks on an error, whether or not EKS itself would. It has stale ones refreshed, which changes nothing in the cluster.
func (s survey) checkInsights(ctx context.Context, plan fleet.Plan) ([]fleet.Result, error) {
	target := plan.To
	// The refresh is read first, or one that ended between the two reads would seem to have left the insights stale.
	refresh, unread := s.api.lastRefresh(ctx)
	found, err := s.api.insights(ctx, target)
	if err != nil {
		return nil, err
	}
	errs, life := found.byStatus[types.InsightStatusValueError], insightLife
	if len(errs) > 0 {
		life = errorLife
	}
	age := ""
	if !found.oldest.IsZero() {
		age = fmt.Sprintf(", as of %s (%s before this check)", found.oldest.UTC().Format("2006-01-02 15:04 UTC"), display.Duration(max(0, time.Since(found.oldest))))
	}
	k := preflight.Check{Cause: CauseInsight}
	if i := slices.IndexFunc(errs, func(c fleet.Offender) bool { return strings.Contains(c.Name, addonInsight) }); i >= 0 && s.mendsAddonsFirst(plan) {
		k.Found(fleet.Warn, "EKS reports an error that the plan mends before the control plane"+age, []fleet.Offender{errs[i]})
		errs = slices.Delete(errs, i, i+1)
	}
	k.Found(fleet.Blocker, "EKS reports errors for "+target+age, errs)
	k.Found(fleet.Warn, "EKS reports warnings for "+target+age, found.byStatus[types.InsightStatusValueWarning])
	k.Found(fleet.Unchecked, "EKS could not judge some insights"+age, found.byStatus[types.InsightStatusValueUnknown])
	if time.Since(found.oldest) < life {
		return k.OrPass("Every upgrade insight for " + target + " passes" + age), nil
	}

	stale := "EKS's insights for " + target + " are stale" + age
	if len(found.byStatus) == 0 {
		stale = "EKS has no upgrade insights for " + target + " yet"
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
			culprit := fleet.Offender{Name: "Insight “" + aws.Text(insight.Name) + "”", Detail: aws.Text(state.Reason)}
			found.byStatus[state.Status], times = append(found.byStatus[state.Status], culprit), append(times, sdk.ToTime(insight.LastRefreshTime))
		}
	})
	if len(times) > 0 {
		found.oldest = slices.MinFunc(times, time.Time.Compare)
	}
	return found, a.Explain(err, "list the insights of "+a.name)
}

// lastRefresh returns the zero value if nobody has asked for one.
func (a api) lastRefresh(ctx context.Context) (eks.DescribeInsightsRefreshOutput, error) {
	out, err := a.EKS.DescribeInsightsRefresh(ctx, &eks.DescribeInsightsRefreshInput{ClusterName: &a.name})
	return orZero(out), unlessGone(a.Explain(err, "follow a refresh of the insights of "+a.name))
}

func (a api) refreshInsights(ctx context.Context) error {
	_, err := a.EKS.StartInsightsRefresh(ctx, &eks.StartInsightsRefreshInput{ClusterName: &a.name})
	return a.Explain(err, "refresh the insights of "+a.name)
}
