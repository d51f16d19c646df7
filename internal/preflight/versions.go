package preflight

import (
	"fmt"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// Kubelets are the Nodes of one group, or one Node, with the oldest version among them.
type Kubelets struct{ Name, Version string }

// Skew checks that every kubelet is within the supported skew of the target. That includes kubelets that the plan
// upgrades, since the control plane goes first. unread is the error from listing the Nodes, if any.
func Skew(target string, kubelets []Kubelets, unread error) fleet.Result {
	to, _, _ := fleet.ParseTarget(target) // the driver wrote it
	var outside, unknown []fleet.Offender
	for _, k := range kubelets {
		switch v, err := fleet.ParseVersion(k.Version); {
		case err != nil:
			unknown = append(unknown, fleet.Offender{Name: k.Name})
		case v.Minor > to.Minor, to.Minor-v.Minor > fleet.MaxSkew:
			outside = append(outside, fleet.Offender{Name: k.Name, Detail: "at " + k.Version})
		}
	}
	rule := fmt.Sprintf("at %s or up to %d minors behind it", to.Series(), fleet.MaxSkew)
	switch {
	case len(outside) > 0:
		return fleet.NewResult(fleet.CauseSkew, fleet.Blocker, "Every kubelet must be "+rule, outside...)
	case unread != nil:
		return fleet.NewResult(fleet.CauseSkew, fleet.Unchecked, "Nodes outside the groups were not checked: "+fault.MessageOf(unread))
	case len(unknown) > 0:
		return fleet.NewResult(fleet.CauseSkew, fleet.Unchecked, "Some kubelets have no version that can be read", unknown...)
	}
	return fleet.NewResult(fleet.CauseSkew, fleet.Pass, "Every kubelet is "+rule)
}
