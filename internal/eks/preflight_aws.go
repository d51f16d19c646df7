package eks

import (
	"context"
	"fmt"
	"slices"

	"slipway/internal/fleet"
	"slipway/internal/preflight"
)

// check makes the checks that AWS answers.
func (s survey) check(ctx context.Context, plan fleet.Plan) ([]fleet.Result, error) {
	if err := s.readOffers(ctx, plan.To); err != nil {
		return nil, err
	}
	results := slices.Concat(s.checkAddons(plan), s.checkSkew(plan.To), s.checkAL2(plan.To), s.checkHealth())
	if s.cluster.Version == plan.To {
		return results, nil // the rest is about a control plane that has yet to move
	}
	for _, check := range []struct {
		cause fleet.Cause
		run   func() ([]fleet.Result, error)
	}{
		{fleet.CauseInsight, func() ([]fleet.Result, error) { return s.api.checkInsights(ctx, plan.To) }},
		{fleet.CauseAddresses, func() ([]fleet.Result, error) { return s.api.checkSubnets(ctx, s.cluster.subnets) }},
	} {
		found, err := check.run()
		if fleet.CodeOf(err) == fleet.Refused {
			found = []fleet.Result{fleet.NewResult(check.cause, fleet.Unchecked, fleet.Capitalize(fleet.MessageOf(err)))}
		} else if err != nil {
			return nil, err
		}
		results = append(results, found...)
	}
	return results, nil
}

// checkAddons judges the version that each add-on has now, and the one that the plan leaves it at.
func (s survey) checkAddons(plan fleet.Plan) []fleet.Result {
	var stuck, briefly []fleet.Culprit
	for _, x := range s.addons {
		o, final := s.offers[x.name], x.version
		for _, step := range plan.Steps {
			if step.Object == x.ref && compareAddons(step.Changes[0].New, final) > 0 {
				final = step.Changes[0].New
			}
		}
		switch _, whyNot := o.path(x); {
		case !slices.Contains(o.versions, final) && whyNot == "":
			whyNot = "the plan leaves it at " + final + ": cancel, and request the upgrade again"
			fallthrough
		case !slices.Contains(o.versions, final):
			stuck = append(stuck, fleet.Culprit{Name: x.ref.String(), Detail: whyNot})
		case !slices.Contains(o.versions, x.version):
			briefly = append(briefly, fleet.Culprit{Name: x.ref.String(), Detail: x.version + ", to become " + final})
		}
	}
	k := preflight.Check{Cause: fleet.CauseAddon}
	k.Found(fleet.Blocker, "Some add-ons cannot be brought to a version that supports "+plan.To, stuck)
	k.Found(fleet.Caution, "Some add-ons do not support "+plan.To+" until their own step", briefly)
	return k.OrPass("Every add-on supports " + plan.To)
}

func (s survey) checkSkew(target string) []fleet.Result {
	const pass = "The plan puts no kubelet further behind the control plane"
	k := preflight.Check{Cause: fleet.CauseSkew}
	if s.cluster.Version == target { // the plan is the very remedy
		return k.OrPass(pass)
	}
	var lagging []fleet.Culprit
	for _, g := range s.groups {
		if minor := g.minor(s.nodes); minor < minorOf(s.cluster.Version) {
			lagging = append(lagging, fleet.Culprit{Name: g.ref.String(), Detail: fmt.Sprintf("at v1.%d", minor)})
		}
	}
	k.Found(fleet.Blocker, "Every node group must first match the control plane: cancel, and request "+s.cluster.Version+" to bring these up to it", lagging)
	var kubelets []preflight.Kubelets
	for _, n := range s.nodes {
		kubelets = append(kubelets, preflight.Kubelets{Name: "Node " + n.Name, Version: n.Version})
	}
	if len(kubelets) > 0 {
		k.Add(preflight.Skew(target, kubelets, nil))
	}
	return k.OrPass(pass)
}

func (s survey) checkAL2(target string) []fleet.Result {
	var stranded []fleet.Culprit
	for _, g := range s.groups {
		if g.stranded(target) {
			stranded = append(stranded, fleet.Culprit{Name: g.ref.String(), Detail: g.AMIType})
		}
	}
	k := preflight.Check{Cause: fleet.CauseAL2}
	k.Found(fleet.Blocker, "EKS has no AMI on Amazon Linux 2 for "+target, stranded)
	return k.OrPass("No node group needs an AMI on Amazon Linux 2 that EKS does not have")
}

// checkHealth never blocks: an update is often what heals these.
func (s survey) checkHealth() []fleet.Result {
	var sick []fleet.Culprit
	note := func(r resource) {
		if len(r.issues) > 0 {
			sick = append(sick, fleet.Culprit{Name: r.ref.String(), Detail: r.issues[0]})
		}
	}
	for _, g := range s.groups {
		note(g.resource)
	}
	for _, x := range s.addons {
		note(x.resource)
	}
	k := preflight.Check{Cause: fleet.CauseUnsettled}
	k.Found(fleet.Caution, "EKS reports health issues", sick)
	return k.OrPass("EKS reports no health issue of a node group or an add-on")
}
