package eks

import (
	"context"
	"slices"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/preflight"
)

// Assess reports what would block or refuse a request for a minor, whatever its images. It writes nothing, and starts no refresh of insights.
func (d *Driver) Assess(ctx context.Context, t fleet.Target, outlook fleet.Outlook) ([]fleet.Result, error) {
	client, err := kube.ConnectOnce(t)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	s := survey{client: client, nodes: outlook.Nodes, rehearsal: true}
	if s.nodes == nil || len(oldNodeSets(s.nodes, outlook.From.Series(), true)) > 0 { // a Node that was behind may be gone
		if s.nodes, err = listNodes(ctx, client); err != nil {
			refusal, err := preflight.Refusal(err)
			return []fleet.Result{refusal, preflight.Unplanned()}, err
		}
	}

	a, done, err := d.acquireBackgroundSlot(ctx, t.Cluster.Hosted.Scope, t.Cluster.Hosted.Name)
	if err != nil {
		return nil, err
	}
	plan, results, err := s.rehearse(ctx, a, t.Cluster, outlook.To)
	done()
	if err != nil {
		return nil, err
	}

	var more []fleet.Result
	if len(plan.Steps) == 0 {
		more, err = preflight.Unmanaged(ctx, client, outlook)
	} else if more, err = s.checkRest(ctx, plan, outlook.Removed); err == nil && s.lastOffered != plan.To {
		more, err = s.checkLastAMIs(ctx, more)
	}
	return append(results, more...), err
}

// rehearse plans the next hop, and runs the checks that need EKS or EC2. The plan has no steps if the planner could not finish.
func (s *survey) rehearse(ctx context.Context, a api, known fleet.Cluster, to fleet.Version) (fleet.Plan, []fleet.Result, error) {
	if err := s.read(ctx, a, known); err != nil {
		return unplanned(err)
	}
	present := minorOf(s.cluster.Version)
	hop := fleet.Version{Major: 1, Minor: max(present, min(present+1, to.Minor))}
	p := planner{survey: *s, known: known, request: fleet.Request{Version: hop, AnyPatch: true}, to: hop.Series()}
	p.plan = fleet.Plan{From: s.cluster.Version, To: p.to}
	if err := p.planUpgrade(ctx); fleet.IsAlreadyThere(err) {
		return fleet.Plan{}, nil, nil
	} else if err != nil {
		return unplanned(err)
	}
	later, err := s.checkLaterHops(ctx, hop.Minor, to.Minor)
	if err != nil {
		return unplanned(err)
	}
	results, err := s.check(ctx, p.plan)
	return p.plan, supersede(results, later), err
}

func unplanned(failure error) (fleet.Plan, []fleet.Result, error) {
	refusal, err := preflight.Refusal(failure)
	return fleet.Plan{}, []fleet.Result{refusal, preflight.Unplanned()}, err
}

// supersede adds the findings for later minors. They replace a pass for the next minor, and do not repeat its blocker.
func supersede(next, later []fleet.Result) []fleet.Result {
	for _, r := range later {
		if !slices.ContainsFunc(next, func(n fleet.Result) bool { return n.Key() == r.Key() }) && r.Outcome != fleet.Pass {
			next = append(slices.DeleteFunc(next, func(n fleet.Result) bool { return n.Cause == r.Cause && n.Outcome == fleet.Pass }), r)
		}
	}
	return next
}

// checkLaterHops checks what can be known today about the minors after the next, and says what cannot. It sets lastOffered.
func (s *survey) checkLaterHops(ctx context.Context, hop, last int) (results []fleet.Result, err error) {
	if s.lastOffered = fleet.SeriesOf(hop); last <= hop {
		return nil, nil
	}
	var stranded []fleet.Offender
	var names []string
	for minor := hop + 1; minor <= last; minor++ {
		series := fleet.SeriesOf(minor)
		if err := s.api.checkOffered(ctx, series); err != nil {
			refusal, err := preflight.Refusal(err)
			if err != nil {
				return nil, err
			}
			results = append(results, refusal)
			break
		}
		s.lastOffered = series
		for _, x := range s.addons {
			offered, err := s.api.offer(ctx, x.name, series)
			if err != nil {
				return nil, err
			}
			if len(offered.versions) == 0 && !slices.Contains(names, x.name) {
				stranded, names = append(stranded, fleet.Offender{Name: x.ref.String(), Detail: "EKS has no version of it for " + series}), append(names, x.name)
			}
		}
	}
	addons := preflight.Check{Cause: CauseAddon, Subject: addonSubject(names)}
	addons.Found(fleet.Blocker, "Some add-ons have no version for a later minor", stranded)
	unknown := fleet.NewResult(CauseInsight, fleet.Unchecked,
		"EKS's insights and the add-ons' configurations were checked for "+fleet.SeriesOf(hop)+" only: those for a later minor can be checked once it is the cluster's next")
	unknown.Subject = "EKS's insights for later minors"
	return slices.Concat(results, addons.Results(), s.checkAL2(fleet.SeriesOf(last)), []fleet.Result{unknown}), nil
}

// checkLastAMIs adds what blocks Karpenter at the last minor that EKS offers on the way.
func (s survey) checkLastAMIs(ctx context.Context, next []fleet.Result) ([]fleet.Result, error) {
	later, err := s.checkKarpenter(ctx, s.lastOffered)
	return supersede(next, later), err
}

// addonSubject names EKS-managed add-ons for the fleet's view of its work.
func addonSubject(names []string) string {
	if len(names) == 1 {
		return "EKS add-on " + names[0]
	}
	return "EKS add-ons " + display.ListNames(names)
}
