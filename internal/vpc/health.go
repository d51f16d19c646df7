package vpc

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/input"
)

// Findings checks the VPC for the cluster that holds it.
func (v VPC) Findings(c fleet.Cluster, nodes []fleet.Node) []fleet.Finding {
	f := fleet.Findings{At: v.ReadAt}
	if claim, ok := v.ClaimOf(c.ID); ok && claim.Holds() {
		v.checkClaim(&f, claim)
		v.checkLocation(&f, c.Report.Endpoint, nodes)
	}
	return f.List
}

func (v VPC) checkClaim(f *fleet.Findings, c Claim) {
	if drift := v.DriftOf(c); len(drift) > 0 {
		f.Add(fleet.CheckDrift, v.ID, "the tags of %s have drifted: %s", v.ID, display.ListNames(drift)).WithSeverity(severityOf(drift))
	} else if c.Problem != "" {
		f.Add(fleet.CheckDrift, v.ID, "the tags of %s are not written yet: %s", v.ID, c.Problem).WithSeverity(fleet.Severity{"unwritten": 1})
	}
	if v.Problem != "" && c.Problem == "" {
		f.Add(fleet.CheckDrift, v.ID+" "+fleet.UnreadSubject, "could not check the tags of %s: %s", v.ID, v.Problem)
	}
	if missing := v.MissingParts(); len(missing) > 0 {
		f.Add(fleet.CheckVPC, v.ID+" parts", "%s has no %s", v.ID, strings.Join(missing, ", no ")).WithSeverity(severityOf(missing))
	}
}

var eksEndpoint = regexp.MustCompile(`^https://[^/]+\.(eks\.amazonaws\.com(\.cn)?|api\.aws)$`)

// checkLocation warns if the cluster seems to run in a different VPC from the one that it claims.
func (v VPC) checkLocation(f *fleet.Findings, endpoint string, nodes []fleet.Node) {
	var outside []string
	for _, n := range nodes {
		address, err := netip.ParseAddr(n.Address)
		if err != nil {
			continue
		}
		if slices.ContainsFunc(v.CIDRs, func(cidr string) bool { block, _ := netip.ParsePrefix(cidr); return block.Contains(address) }) {
			outside = nil
			break
		}
		outside = append(outside, n.Address)
	}
	// Many VPCs share the same address ranges, so an EKS cluster is also looked up by its endpoint.
	endpoint = fleet.EndpointKey(endpoint)
	onEKS := eksEndpoint.MatchString(endpoint)
	listed := func(o Occupant) bool { return onEKS && input.Keyword(o.Endpoint) == endpoint }
	ofAnotherAccount := func(o Occupant) bool { return o.Type == EKS && o.Endpoint == "" }

	const seems = "the cluster seems to live in another VPC than %s: "
	all, readAt := v.allOccupants()
	switch subject := v.ID + " home"; {
	case slices.ContainsFunc(v.Occupants, listed):
		return
	case slices.ContainsFunc(all, listed):
	case onEKS && !readAt.IsZero() && !slices.ContainsFunc(all, ofAnotherAccount):
		f.Add(fleet.CheckVPC, subject, seems+"no EKS cluster there has its endpoint", v.ID).AsOf(readAt)
	case len(outside) > 0:
		f.Add(fleet.CheckVPC, subject, seems+"its Nodes are at %s, outside %s", v.ID, display.ListNames(outside), display.ListNames(v.CIDRs))
		return
	}
	if onEKS && v.OccupantsProblem != "" {
		f.Add(fleet.CheckVPC, v.ID+" home "+fleet.UnreadSubject, "could not check that the cluster lives in %s: %s", v.ID, v.OccupantsProblem)
	}
}

// severityOf counts each fault separately, so that any new fault raises the severity.
func severityOf(faults []string) fleet.Severity {
	e := fleet.Severity{}
	for _, fault := range faults {
		e[fault] = 1
	}
	return e
}
