package eks

import (
	"slices"
	"time"

	"github.com/robfig/cron/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"slipway/internal/display"
	"slipway/internal/kube"
)

// nodePool is a Karpenter NodePool.
type nodePool struct {
	Meta kube.Meta `json:"metadata"`
	Spec struct {
		Template struct {
			Spec struct {
				Class nodeClassRef `json:"nodeClassRef"`
			} `json:"spec"`
		} `json:"template"`
		Disruption struct {
			Budgets []disruptionBudget `json:"budgets"`
		} `json:"disruption"`
	} `json:"spec"`
	Status struct {
		Conditions kube.Conditions `json:"conditions"`
	} `json:"status"`
}

type disruptionBudget struct {
	Nodes    string          `json:"nodes"`    // a count or a percentage
	Reasons  []string        `json:"reasons"`  // none means all
	Schedule string          `json:"schedule"` // a cron expression in UTC; empty means always
	Duration metav1.Duration `json:"duration"`
}

func (p nodePool) String() string { return "NodePool " + display.Sanitize(p.Meta.Name) }

// Class returns the class of the pool's new Nodes.
func (p nodePool) Class() nodeClassRef { return p.Spec.Template.Spec.Class }

// budgetHorizon covers a weekly schedule.
const budgetHorizon = 8 * 24 * time.Hour

// NextDrift returns when the pool's disruption budgets next let Karpenter replace a drifted Node, given its numbers of
// Nodes and unready Nodes. It returns now if they already do, and zero if they never do within budgetHorizon.
func (p nodePool) NextDrift(nodes, unready int, now time.Time) time.Time {
	var blockers []func(time.Time) (until time.Time)
	for _, b := range p.Spec.Disruption.Budgets {
		size := intstr.Parse(b.Nodes)
		allowed, err := intstr.GetScaledValueFromIntOrPercent(&size, nodes, true)
		var schedule cron.Schedule
		if err == nil && b.Schedule != "" {
			schedule, err = cron.ParseStandard("TZ=UTC " + b.Schedule)
		}
		switch {
		case err != nil: // Karpenter then allows nothing, whatever the budget's reasons
			return time.Time{}
		case allowed > unready, b.Reasons != nil && !slices.Contains(b.Reasons, "Drifted"):
		case schedule == nil, schedule.Next(now).IsZero(): // Karpenter treats a schedule that never fires as always active
			return time.Time{}
		default:
			blockers = append(blockers, func(at time.Time) time.Time {
				if began := schedule.Next(at.Add(-b.Duration.Duration)); !began.After(at) {
					return began.Add(b.Duration.Duration)
				}
				return at
			})
		}
	}
	for at := now; at.Sub(now) < budgetHorizon; {
		before := at
		for _, until := range blockers {
			at = until(at)
		}
		if !at.After(before) {
			return before
		}
	}
	return time.Time{}
}
