package capi

import (
	"context"
	"slices"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/preflight"
)

// Assess reports what would block or refuse a request for a minor, whatever its image and its patch. It writes nothing, not even as a dry run.
func (d Driver) Assess(ctx context.Context, t fleet.Target, outlook fleet.Outlook) ([]fleet.Result, error) {
	d.Clients = kube.BackgroundClients()
	defer d.Clients.Close()
	_, results, err := d.Rehearse(ctx, t, outlook)
	return results, err
}

// Rehearse plans the next hop with a placeholder for each pinned image, and runs preflight on that plan.
// The plan is only for further checks. Its To is the outlook's, and it has no steps if the planner could not finish.
func (d Driver) Rehearse(ctx context.Context, t fleet.Target, outlook fleet.Outlook) (fleet.Plan, []fleet.Result, error) {
	plan := fleet.Plan{To: outlook.To.Series()}
	m, err := connect(ctx, d.Clients, t)
	if err != nil {
		return plan, nil, err
	}
	o, err := d.read(ctx, m, t.Cluster)
	if err != nil {
		results, err := blockOnDenial(err)
		return plan, results, err
	}
	p := d.planner(ctx, m, o.nextHop(outlook))
	p.objects, p.outlook = o, &outlook
	p.mayPatch = func(r fleet.Ref) error { return m.reviewPatch(ctx, r) }
	hop, err := p.plan(time.Now())
	if err != nil {
		results, err := m.assessUnplanned(ctx, outlook, p.refusals, err)
		return plan, results, err
	}

	// Of the images, only one that a ClusterClass fixes can block: no request could replace it.
	plan.Steps, plan.UnknownImages = hop.Steps, filter(hop.UnknownImages, isOfClass)
	results, err := d.preflight(ctx, m, o, plan, p.Request.Version, outlook.Removed, outlook.Nodes)
	results = slices.DeleteFunc(results, func(r fleet.Result) bool { return r.Cause == fleet.CauseImage && r.Outcome != fleet.Blocker })
	return plan, slices.Concat(p.refusals, results, warnOfUnknownProviders(hop)), err
}

// nextHop returns a request for the minor after the control plane's, or for its present version if only workers lag.
func (o objects) nextHop(outlook fleet.Outlook) fleet.Request {
	present := outlook.From
	if o.controlPlane != nil {
		if v, err := fleet.ParseVersion(fullVersion(o.controlPlane.Spec.Version)); err == nil {
			present = v
		}
	}
	r := fleet.Request{Version: present, AnyPatch: o.minorOnly}
	if present.Minor < outlook.To.Minor {
		r.Version = fleet.Version{Major: present.Major, Minor: present.Minor + 1}
	}
	return r
}

// assessUnplanned reports why there is no plan, and runs the checks that need none.
func (m management) assessUnplanned(ctx context.Context, outlook fleet.Outlook, refusals []fleet.Result, failure error) ([]fleet.Result, error) {
	if !fleet.IsAlreadyThere(failure) {
		refusal, err := preflight.Refusal(failure)
		if err != nil {
			return nil, err
		}
		refusals = append(refusals, refusal, preflight.Unplanned())
	}
	workload, err := m.workload(ctx, m.cluster.Source)
	if err != nil {
		results, err := blockOnDenial(err)
		return append(refusals, results...), err
	}
	results, err := preflight.Unmanaged(ctx, workload, outlook)
	if fleet.IsAlreadyThere(failure) {
		refusals = append(refusals, outOfReach(outlook)...)
	}
	return append(refusals, results...), err
}

// outOfReach blocks on the Nodes that still lag once every group has the minor, since no request would move them.
func outOfReach(outlook fleet.Outlook) []fleet.Result {
	var behind []fleet.Offender
	for _, n := range outlook.Nodes {
		if v, err := fleet.ParseVersion(n.Version); err == nil && v.Minor < outlook.To.Minor {
			behind = append(behind, fleet.Offender{Name: "Node " + n.Name, Detail: "at " + n.Version})
		}
	}
	k := preflight.Check{Cause: fleet.CauseUnowned}
	k.Found(fleet.Blocker, "Every group is at "+outlook.To.Series()+", so no request would upgrade the Nodes that are still behind", behind)
	return k.Results()
}

// refuse returns the error, unless this is a rehearsal. That notes the first refusal of each cause and goes on, so that one hides no other.
func (p *Planner) refuse(cause fleet.Cause, err error) error {
	if err == nil || p.outlook == nil {
		return err
	}
	refusal, err := preflight.Refusal(cause.Errorf(fault.CodeOf(err), "%s", fault.MessageOf(err)))
	if err == nil && !slices.ContainsFunc(p.refusals, func(r fleet.Result) bool { return r.Cause == cause }) {
		p.refusals = append(p.refusals, refusal)
	}
	return err
}

// Drops returns the changes that drop a config's no-op flags which the target removes. In a rehearsal, that covers every hop.
func (p *Planner) Drops(c preflight.Config) []fleet.Change { return c.Drops(p.Lifecycle, p.lastHop()) }

func (p *Planner) lastHop() fleet.Version {
	if p.outlook != nil {
		return p.outlook.To
	}
	return p.Request.Version
}

// PlaceholderImage stands in a rehearsal for the image that a request would name.
const PlaceholderImage = "the new image"

// withPlaceholder replaces the pinned image, so that a rehearsal has the writes of a real plan, and checks the rights to make them.
func (c choice) withPlaceholder() choice {
	c.image, c.targeted = PlaceholderImage, true
	c.changes = []fleet.Change{{Field: "spec.image", Old: c.pin.Value, New: c.image}}
	return c
}

// reviewPatch is mayPatch without the dry run. If the review itself is denied, preflight says so.
func (m management) reviewPatch(ctx context.Context, r fleet.Ref) error {
	q, err := m.query(ctx, r)
	if err == nil && m.denies(ctx, "patch", q) {
		return fault.Errorf(fault.Refused, "it lacks an RBAC rule: %s", kube.Rule("patch", q.Resource))
	}
	return err
}

// warnOfUnknownProviders only warns, since a request can name templates in place of an image.
func warnOfUnknownProviders(plan fleet.Plan) []fleet.Result {
	var unknown []fleet.Offender
	for _, image := range plan.UnknownImages {
		if !image.Trusted {
			unknown = append(unknown, fleet.Offender{Name: "The image of " + image.Of, Detail: image.Why})
		}
	}
	k := preflight.Check{Cause: fleet.CauseImage}
	k.Found(fleet.Warn, "Slipway cannot tell which image new machines boot, so a request must name its own templates", unknown)
	return k.Results()
}
