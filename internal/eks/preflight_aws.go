package eks

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/preflight"
)

// check makes the checks that AWS answers.
func (s survey) check(ctx context.Context, plan fleet.Plan) ([]fleet.Result, error) {
	if err := s.readOffers(ctx, plan.To); err != nil {
		return nil, err
	}
	results := slices.Concat(s.checkAddons(plan), s.checkSkew(plan.To), s.checkStatus(plan), s.checkAL2(plan.To), s.checkHealth())
	type check struct {
		cause fleet.Cause
		run   func() ([]fleet.Result, error)
	}
	checks := []check{{CauseAddonConfig, func() ([]fleet.Result, error) { return s.checkConfigurations(ctx, plan) }}}
	if s.cluster.Version != plan.To { // the control plane has yet to move
		checks = append(checks,
			check{CauseInsight, func() ([]fleet.Result, error) { return s.checkInsights(ctx, plan) }},
			check{CauseAddresses, func() ([]fleet.Result, error) { return s.api.checkSubnets(ctx, s.cluster.subnets) }})
	}
	for _, check := range checks {
		found, err := check.run()
		if fault.CodeOf(err) == fault.Refused {
			found = []fleet.Result{fleet.NewResult(check.cause, fleet.Unchecked, display.Capitalize(fault.MessageOf(err)))}
			found[0].ReadFailed = true
		} else if err != nil {
			return nil, err
		}
		results = append(results, found...)
	}
	return results, nil
}

// checkSkew lets a group that lags be overridden, since AWS's texts differ on it. The skew that Kubernetes allows cannot be.
func (s survey) checkSkew(target string) []fleet.Result {
	const pass = "The plan puts no kubelet further behind the control plane"
	skew, lag := preflight.Check{Cause: fleet.CauseSkew}, preflight.Check{Cause: CauseLaggingGroup}
	if s.cluster.Version == target { // the plan is the very remedy
		return skew.OrPass(pass)
	}
	var lagging []fleet.Offender
	var kubelets []preflight.Kubelets
	for _, g := range s.groups {
		minor := g.minor(s.nodes)
		if minor < minorOf(s.cluster.Version) {
			lagging = append(lagging, fleet.Offender{Name: g.ref.String(), Detail: fmt.Sprintf("at v1.%d", minor)})
		}
		if len(nodesOf(g.Name, s.nodes)) == 0 { // it may scale up at any time
			kubelets = append(kubelets, preflight.Kubelets{Name: g.ref.String(), Version: fmt.Sprintf("v1.%d.0", minor)})
		}
	}
	lag.Found(fleet.Blocker, "Some node groups are behind the control plane: request "+s.cluster.Version+" first to bring them up to it", lagging)
	for _, n := range s.nodes {
		kubelets = append(kubelets, preflight.Kubelets{Name: "Node " + n.Name, Version: n.Version})
	}
	if len(kubelets) > 0 {
		skew.Add(preflight.Skew(target, kubelets, nil))
	}
	return slices.Concat(skew.OrPass(pass), lag.OrPass("No node group is behind the control plane"))
}

// checkStatus blocks on a group that is not active. Once the control plane has moved, only those count that the plan has yet to
// change, and a status that passes by itself is left to their gates.
func (s survey) checkStatus(plan fleet.Plan) []fleet.Result {
	var inactive []fleet.Offender
	for _, g := range s.groups {
		due := slices.ContainsFunc(plan.Steps, func(step fleet.Step) bool { return step.Object == g.ref })
		if g.status != active && (s.cluster.Version != plan.To || due && !passing(g.status)) {
			inactive = append(inactive, fleet.Offender{Name: g.ref.String(), Detail: strings.Join(append([]string{g.status}, g.issues...), "; ")})
		}
	}
	k := preflight.Check{Cause: CauseGroupStatus}
	k.Found(fleet.Blocker, "Some node groups are not ACTIVE", inactive)
	return k.OrPass("No node group's status stands in the way")
}

func (s survey) checkAL2(target string) []fleet.Result {
	var stranded []fleet.Offender
	for _, g := range s.groups {
		if g.stranded(target) {
			stranded = append(stranded, fleet.Offender{Name: g.ref.String(), Detail: g.AMIType})
		}
	}
	k := preflight.Check{Cause: CauseAL2}
	k.Found(fleet.Blocker, "EKS has no AMI on Amazon Linux 2 for "+target, stranded)
	return k.OrPass("No node group needs an AMI on Amazon Linux 2 that EKS does not have")
}

// checkHealth never blocks: an update is often what heals these.
func (s survey) checkHealth() []fleet.Result {
	var sick []fleet.Offender
	note := func(r resource) {
		if len(r.issues) > 0 {
			sick = append(sick, fleet.Offender{Name: r.ref.String(), Detail: r.issues[0]})
		}
	}
	for _, g := range s.groups {
		note(g.resource)
	}
	for _, x := range s.addons {
		note(x.resource)
	}
	k := preflight.Check{Cause: fleet.CauseUnsettled}
	k.Found(fleet.Warn, "EKS reports health issues", sick)
	var degraded []fleet.HealthIssue
	for _, x := range s.addons {
		if x.status == "DEGRADED" {
			degraded = append(degraded, x.statusIssue(x.name))
		}
	}
	if len(degraded) > 0 {
		k.Add(fleet.HealthResult("Some add-ons are degraded. That status alone holds no step", degraded))
	}
	return k.OrPass("EKS reports no health issue of a node group or an EKS-managed add-on")
}
