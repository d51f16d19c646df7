package sandbox

import (
	"cmp"
	"fmt"
	"time"
)

// EKSInsight is one of EKS's findings. None of them holds up an update.
type EKSInsight struct {
	Name, Reason string
	Status       string // PASSING, WARNING, ERROR or UNKNOWN
	Category     string // empty means UPGRADE_READINESS
	Version      string // empty means the minor after the cluster's
}

// SetInsights replaces the cluster's insights. At first it has one, which passes.
func (c *EKSCluster) SetInsights(insights ...EKSInsight) {
	c.aws.locked(func() { c.insights = append([]EKSInsight{}, insights...) })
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
	insights := c.insights
	if insights == nil {
		insights = []EKSInsight{{Name: "Cluster health issues", Status: "PASSING", Reason: "No cluster health issues detected."}}
	}
	var all []summary
	for _, in := range insights {
		category, version := cmp.Or(in.Category, "UPGRADE_READINESS"), cmp.Or(in.Version, fmt.Sprint("1.", minorOf(c.version)+1))
		if f := r.Filter; admits(f.Categories, category) && admits(f.KubernetesVersions, version) && admits(f.Statuses, in.Status) {
			all = append(all, summary{
				string(key{category, c.Name, in.Name}.uid()), in.Name, category, version, "Checks for: " + in.Name,
				epoch(time.Now().Truncate(time.Hour)), map[string]string{"status": in.Status, "reason": in.Reason},
			})
		}
	}
	return eksPage(c.aws, "insights", all, r.NextToken), nil
}
