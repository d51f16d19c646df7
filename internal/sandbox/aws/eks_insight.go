package awssim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"slipway/internal/sandbox/k8s"
)

const refreshSteps = 3

// EKSInsight is one of EKS's findings.
type EKSInsight struct {
	Name, Reason string
	Status       string // PASSING, WARNING, ERROR or UNKNOWN
	Category     string // empty means UPGRADE_READINESS
	Version      string // empty means the minor after the cluster's
}

// eksInsights holds the insights that EKS lists, and those that the next refresh will find.
type eksInsights struct {
	shown, current []EKSInsight // nil means one passing insight
	refreshed      time.Time    // zero means a moment ago
	refresh        eksRefresh   // the latest refresh
	refreshes      int
	enforced       bool
	failNext       bool // the next refresh fails
}

type eksRefresh struct {
	Status    string  `json:"status"`
	StartedAt float64 `json:"startedAt"`
}

// SetInsights replaces the cluster's insights. At first it has one, which passes.
func (c *EKSCluster) SetInsights(insights ...EKSInsight) {
	c.aws.locked(func() {
		c.insights.shown, c.insights.current = append([]EKSInsight{}, insights...), append([]EKSInsight{}, insights...)
	})
}

// AgeInsights backdates the insights and their last refresh by age. The next refresh finds current.
func (c *EKSCluster) AgeInsights(age time.Duration, current ...EKSInsight) {
	c.aws.locked(func() {
		c.insights.refreshed, c.insights.current = time.Now().Add(-age), slices.Clone(current)
		c.insights.refresh.StartedAt = epochSeconds(c.insights.refreshed)
	})
}

// EnforceInsights makes an ERROR insight block a control plane update that is not forced, as EKS did in March 2025.
func (c *EKSCluster) EnforceInsights(on bool) { c.aws.locked(func() { c.insights.enforced = on }) }

// FailNextRefresh makes the next refresh of the insights fail.
func (c *EKSCluster) FailNextRefresh() { c.aws.locked(func() { c.insights.failNext = true }) }

// Refreshes counts the refreshes of the insights that EKS has begun.
func (c *EKSCluster) Refreshes() (n int) {
	c.aws.locked(func() { n = c.insights.refreshes })
	return n
}

func (in eksInsights) blockUpgrade() bool {
	return in.enforced && slices.ContainsFunc(in.shown, func(each EKSInsight) bool { return each.Status == "ERROR" })
}

func (c *EKSCluster) listInsights(r eksRequest) (reply, error) {
	type summary struct {
		ID          string            `json:"id"`
		Name        string            `json:"name"`
		Category    string            `json:"category"`
		Version     string            `json:"kubernetesVersion"`
		Description string            `json:"description"`
		Refreshed   float64           `json:"lastRefreshTime"`
		Status      map[string]string `json:"insightStatus"`
	}
	insights := c.insights.shown
	if insights == nil {
		insights = []EKSInsight{{Name: "Cluster health issues", Status: "PASSING", Reason: "No cluster health issues detected."}}
	}
	var all []summary
	for _, in := range insights {
		category, version := cmp.Or(in.Category, "UPGRADE_READINESS"), cmp.Or(in.Version, fmt.Sprint("1.", minorOf(c.version)+1))
		if f := r.input.Filter; matchesFilter(f.Categories, category) && matchesFilter(f.KubernetesVersions, version) && matchesFilter(f.Statuses, in.Status) {
			all = append(all, summary{
				string(k8s.Key{Kind: category, Namespace: c.Name, Name: in.Name}.UID()), in.Name, category, version, "Checks for: " + in.Name,
				epochSeconds(cmp.Or(c.insights.refreshed, time.Now())), map[string]string{"status": in.Status, "reason": in.Reason},
			})
		}
	}
	return eksPage(c.aws, "insights", all, r.input.NextToken), nil
}

func (c *EKSCluster) startInsightsRefresh(eksRequest) (reply, error) {
	in := &c.insights
	in.refresh = eksRefresh{"IN_PROGRESS", epochSeconds(time.Now())}
	in.refreshes++
	c.after(refreshSteps, func() {
		if in.refresh.Status = "FAILED"; !in.failNext {
			in.refresh.Status, in.shown, in.refreshed = "COMPLETED", in.current, time.Now()
		}
		in.failNext = false
	})
	return jsonReply(in.refresh), nil
}

func (c *EKSCluster) describeInsightsRefresh(eksRequest) (reply, error) {
	if c.insights.refreshes == 0 {
		return reply{}, eksNotFound("insights refresh", c.Name)
	}
	return jsonReply(c.insights.refresh), nil
}
