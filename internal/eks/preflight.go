package eks

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/preflight"
)

// Preflight checks what could go wrong with a plan. It changes nothing in the cluster.
func (d *Driver) Preflight(ctx context.Context, t fleet.Target, plan fleet.Plan, removed []fleet.Removal) ([]fleet.Result, error) {
	var s survey
	var results []fleet.Result
	if err := d.survey(ctx, t, func(read survey) (err error) {
		s = read
		results, err = s.check(ctx, plan)
		return err
	}); err != nil {
		return nil, err
	}
	rest, err := s.checkRest(ctx, plan, removed)
	return append(results, rest...), err
}

// checkRest runs the checks that make no call to EKS, and so need no slot.
func (s survey) checkRest(ctx context.Context, plan fleet.Plan, removed []fleet.Removal) (results []fleet.Result, err error) {
	if !isPatch(plan) {
		if results, err = s.checkKarpenter(ctx, plan.To); err != nil {
			return nil, err
		}
	}
	permissions, err := s.checkPermissions(ctx, plan)
	if err != nil {
		return nil, err
	}
	own, err := preflight.Workload(ctx, s.client, removed, s.nodes...)
	if !s.rehearsal {
		own = append(own, s.checkImages(ctx, plan)...)
	}
	return slices.Concat(results, own, permissions), err
}

// check runs the checks that need EKS or EC2.
func (s survey) check(ctx context.Context, plan fleet.Plan) ([]fleet.Result, error) {
	if isPatch(plan) { // the other checks are about a new minor
		return slices.Concat(s.checkStatus(plan), s.checkHealth()), nil
	}
	if err := s.readOffers(ctx, plan.To); err != nil {
		return nil, err
	}
	results := slices.Concat(s.checkAddons(plan), s.checkSkew(plan.To), s.checkStatus(plan), s.checkAL2(plan.To), s.checkHealth())
	type check struct {
		cause fleet.Cause
		run   func() ([]fleet.Result, error)
	}
	checks := []check{{CauseAddonConfig, func() ([]fleet.Result, error) { return s.checkConfigurations(ctx, plan) }}}
	if s.cluster.Version != plan.To { // the control plane is not upgraded yet
		checks = append(checks,
			check{CauseInsight, func() ([]fleet.Result, error) { return s.checkInsights(ctx, plan) }},
			check{CauseAddresses, func() ([]fleet.Result, error) { return s.api.checkSubnets(ctx, s.cluster.subnets) }})
	}
	for _, check := range checks {
		found, err := check.run()
		if fault.CodeOf(err) == fault.Refused {
			found = []fleet.Result{fleet.FailedRead(check.cause, display.Capitalize(fault.MessageOf(err)))}
		} else if err != nil {
			return nil, err
		}
		results = append(results, found...)
	}
	return results, nil
}

// checkSkew blocks on a lagging group, which can be overridden since AWS's docs disagree about it. Kubernetes' own skew limit cannot be overridden.
func (s survey) checkSkew(target string) []fleet.Result {
	const pass = "The plan puts no kubelet further behind the control plane"
	skew, lag := preflight.Check{Cause: fleet.CauseSkew}, preflight.Check{Cause: CauseLaggingGroup}
	if s.cluster.Version == target { // the plan only reduces the skew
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

// checkStatus blocks on a group that is not active. Once the control plane is upgraded, it checks only
// the groups in the plan, and leaves transient statuses to their gates.
func (s survey) checkStatus(plan fleet.Plan) []fleet.Result {
	var inactive []fleet.Offender
	for _, g := range s.groups {
		due := slices.ContainsFunc(plan.Steps, func(step fleet.Step) bool { return step.Object == g.ref })
		if g.status != active && (s.cluster.Version != plan.To || due && !isTransient(g.status)) {
			inactive = append(inactive, fleet.Offender{Name: g.ref.String(), Detail: strings.Join(append([]string{g.status}, g.issues...), "; ")})
		}
	}
	k := preflight.Check{Cause: CauseGroupStatus}
	k.Found(fleet.Blocker, "Some node groups are not ACTIVE", inactive)
	return k.OrPass("No node group's status blocks the upgrade")
}

func (s survey) checkAL2(target string) []fleet.Result {
	var stranded []fleet.Offender
	for _, g := range s.groups {
		if g.stuckOnAL2(target) {
			stranded = append(stranded, fleet.Offender{Name: g.ref.String(), Detail: g.AMIType})
		}
	}
	k := preflight.Check{Cause: CauseAL2, Subject: "Amazon Linux 2", Fix: "move to AL2023 or Bottlerocket"}
	k.Found(fleet.Blocker, "EKS has no AMI on Amazon Linux 2 for "+target, stranded)
	return k.OrPass("No node group needs an AMI on Amazon Linux 2 that EKS does not have")
}

// checkHealth never blocks: an update often fixes these issues.
func (s survey) checkHealth() []fleet.Result {
	var unhealthy []fleet.Offender
	var degraded []fleet.HealthIssue
	note := func(r resource) {
		if len(r.issues) > 0 {
			unhealthy = append(unhealthy, fleet.Offender{Name: r.ref.String(), Detail: r.issues[0]})
		}
	}
	for _, g := range s.groups {
		note(g.resource)
	}
	for _, x := range s.addons {
		note(x.resource)
		if x.status == "DEGRADED" {
			degraded = append(degraded, x.statusIssue(x.name))
		}
	}
	k := preflight.Check{Cause: fleet.CauseUnsettled}
	k.Found(fleet.Warn, "EKS reports health issues", unhealthy)
	if len(degraded) > 0 {
		k.Add(fleet.HealthResult("Some add-ons are degraded. That status alone holds no step", degraded))
	}
	return k.OrPass("EKS reports no health issue of a node group or an EKS-managed add-on")
}

// optionalTimeout limits a preflight's calls to IAM, and separately those to SSM, to leave time for the other checks.
var optionalTimeout = 20 * time.Second

// unchecked reports an optional check that failed, with the error appended to the message. If the failure
// is transient, a write waits a while for a rerun, since the check may have found a blocker earlier.
func (s survey) unchecked(cause fleet.Cause, message string, err error, offenders ...fleet.Offender) fleet.Result {
	r := fleet.FailedRead(cause, message+fault.MessageOf(err), offenders...)
	if fault.CodeOf(err) == fault.Unavailable {
		r.RerunAfter = maxPolls * s.poll
	}
	return r
}
