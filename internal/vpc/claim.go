package vpc

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/input"
)

// Slot is one of the two places that a VPC has for a cluster.
type Slot string

// The slots. The second is for a migration, while two clusters share a VPC.
const (
	Primary   Slot = "primary"
	Secondary Slot = "secondary"
)

func (s Slot) other() Slot {
	if s == Primary {
		return Secondary
	}
	return Primary
}

// ClaimState says how far a claim's tags have come.
type ClaimState string

// The states of a claim. Each is stored before the writes that it stands for.
const (
	Claiming  ClaimState = "claiming"
	Claimed   ClaimState = "claimed"
	Releasing ClaimState = "releasing"
	// A Released claim holds nothing. It is remembered for TagLag, so that a
	// stale read of its tags is not taken for another provisioner's claim.
	Released ClaimState = "released"
)

// TagLag is how long a read of EC2 tags may lag behind a write.
const TagLag = 5 * time.Minute

// Claim is a cluster's hold on a slot of a VPC. It outlives its cluster until its tags are undone.
type Claim struct {
	ClusterID   string
	ClusterName string
	RealName    string // the name that the cluster's load balancer controller goes by; empty if Slipway does not know it
	Slot        Slot
	State       ClaimState
	Owner       string // what it writes in the owner tag; empty if it leaves that alone
	AddedOwner  bool   // the VPC had no owner tag before
	Confirmed   bool   // a read has shown its tags, so one that differs is no mere lag; once released, that its Heir was there
	Problem     string // why its tags are not written or undone yet
	Importing   bool   // it came with its cluster's import, which stands or falls with it
	Heir        string // the other provisioner's cluster that its release promotes, until that is settled
	ChangedAt   time.Time
}

// Holds reports whether the cluster has the VPC, or is about to.
func (c Claim) Holds() bool { return c.State == Claiming || c.State == Claimed }

// ClaimRequest asks for a VPC.
type ClaimRequest struct {
	VPCID       string      // empty means any free one
	Scope       fleet.Scope // where to look for it
	Slot        Slot
	ClusterType ClusterType // empty if not given
	Importing   bool        // the cluster is stored with the claim
}

// ParseClaimRequest reads a request as a person typed it.
func ParseClaimRequest(id string, scope fleet.Scope, secondary bool, clusterType string) (r ClaimRequest, err error) {
	r = ClaimRequest{Scope: scope, Slot: Primary}
	if secondary {
		r.Slot = Secondary
	}
	if r.ClusterType, err = input.ParseChoice("cluster type", clusterType, ClusterTypes); err != nil {
		return r, err
	}
	if input.Keyword(id) != "" {
		r.VPCID, err = ParseID(id)
	} else if secondary {
		err = fault.Errorf(fault.Invalid, "a secondary claim shares another cluster's VPC, so it must name that VPC")
	}
	return r, err
}

// Holder is who has a slot: a cluster of Slipway's, or one of another provisioner's, of which only the ID is known.
type Holder struct {
	Claim
	Foreign bool
}

func (h Holder) String() string {
	if h.Foreign {
		return "cluster " + display.Sanitize(h.ClusterID) + " of another provisioner"
	}
	return h.ClusterName
}

// Holder returns who has the slot. The database is the truth for Slipway's own clusters, and the tags for everyone else's.
func (v VPC) Holder(slot Slot) (Holder, bool) {
	for _, c := range v.Claims {
		if c.Slot == slot && c.State != Released {
			return Holder{Claim: c}, true
		}
	}
	return v.stranger(slot)
}

// Holders lists who has the VPC, the primary first.
func (v VPC) Holders() (holders []Holder) {
	for _, slot := range []Slot{Primary, Secondary} {
		if h, ok := v.Holder(slot); ok {
			holders = append(holders, h)
		}
	}
	return holders
}

// stranger returns the cluster that the slot's tag names, unless that is Slipway's own.
func (v VPC) stranger(slot Slot) (Holder, bool) {
	id := v.tagged(slot)
	if _, own := v.ClaimOf(id); id == "" || own {
		return Holder{}, false
	}
	h := Holder{Claim: Claim{ClusterID: id, Slot: slot, State: Claimed}, Foreign: true}
	if slot == Primary && input.Keyword(v.Tags[tagOwner]) != none {
		h.Owner = v.Tags[tagOwner]
	}
	return h, true
}

// ClaimOf returns a cluster's claim on the VPC, in whatever state.
func (v VPC) ClaimOf(clusterID string) (Claim, bool) {
	i := slices.IndexFunc(v.Claims, func(c Claim) bool { return c.ClusterID == clusterID })
	if i < 0 {
		return Claim{}, false
	}
	return v.Claims[i], true
}

// Free reports whether the VPC can take a primary claim.
func (v VPC) Free() bool { return v.Refusal(ClaimRequest{Slot: Primary}) == nil }

// Refusal returns why the VPC cannot be had as asked, or nil if it can.
func (v VPC) Refusal(r ClaimRequest) error {
	if v.Gone {
		return fault.Errorf(fault.Invalid, "%s no longer exists in %s", v.ID, v.Scope)
	}
	return cmp.Or(v.refuseType(r.ClusterType), v.refuseSlot(r.Slot))
}

// refuseType keeps kops out of a VPC where EKS lives, or might.
func (v VPC) refuseType(kind ClusterType) error {
	var eks []string
	for _, o := range v.Occupants {
		if o.Type == EKS {
			eks = append(eks, display.Sanitize(o.Name))
		}
	}
	switch {
	case kind != Kops:
		return nil
	case len(eks) > 0:
		return fault.Errorf(fault.Conflict, "%s holds the EKS cluster %s, so no kops cluster may claim it", v.ID, display.ListNames(eks))
	case v.OccupantsProblem != "":
		return fault.Errorf(fault.Conflict, "no kops cluster may claim %s while Slipway cannot tell whether it holds an EKS cluster: %s", v.ID, v.OccupantsProblem)
	}
	return nil
}

func (v VPC) refuseSlot(slot Slot) error {
	primary, hasPrimary := v.Holder(Primary)
	secondary, hasSecondary := v.Holder(Secondary)
	_, justReleased := v.ClaimOf(v.tagged(Primary))
	switch missing := v.missingTags(slot); {
	case slot == Primary && hasPrimary:
		return fault.Errorf(fault.Conflict, "%s is taken: its primary is %s", v.ID, primary)
	case hasSecondary:
		return fault.Errorf(fault.Conflict, "%s is taken: its secondary is %s", v.ID, secondary)
	case len(missing) > 0:
		return fault.Errorf(fault.Invalid, "%s is not tagged for claims: it lacks %s", v.ID, display.ListNames(missing))
	case slot == Primary && input.Keyword(v.Tags[tagAvailable]) != "true" && !justReleased:
		return fault.Errorf(fault.Conflict, "%s is held back: it names no holder, but is tagged %s=%s", v.ID, tagAvailable, display.Sanitize(v.Tags[tagAvailable]))
	case slot == Secondary && !hasPrimary:
		return fault.Errorf(fault.Conflict, "%s has no primary to be secondary to: claim it as primary", v.ID)
	case slot == Secondary && v.AwaitsHeir():
		return fault.Errorf(fault.Conflict, "%s may have left %s just as it was promoted: try again in %s", primary, v.ID, display.Duration(TagLag))
	case slot == Secondary && primary.State != Claimed:
		return fault.Errorf(fault.Conflict, "%s is still %s %s: try again once that is done", primary, primary.State, v.ID)
	}
	return nil
}

// Pick returns the VPCs that could be had as asked, the best first, or why there is none.
func Pick(vpcs []VPC, r ClaimRequest) ([]VPC, error) {
	var fit []VPC
	var refusal error
	for _, v := range vpcs {
		// A VPC that is set aside for another type of cluster is claimed only by its ID.
		if !v.Free() || r.ClusterType != "" && v.meantFor() != "" && v.meantFor() != r.ClusterType {
			continue
		}
		if err := v.Refusal(r); err != nil {
			refusal = cmp.Or(refusal, err)
		} else {
			fit = append(fit, v)
		}
	}
	if len(fit) == 0 {
		why := fmt.Sprintf("looked at %s, and none is tagged %s=true and %s=%s", display.Count(len(vpcs), "VPC"), tagAvailable, tagPrimary, none)
		if refusal != nil {
			why = fault.MessageOf(refusal)
		} else if slices.ContainsFunc(vpcs, VPC.Free) {
			why = fmt.Sprintf("the free ones have a %s tag other than %s", tagClusterType, r.ClusterType)
		}
		return nil, fault.Errorf(fault.Conflict, "no VPC is free for this cluster: %s", why)
	}
	misfit := func(v VPC) int {
		if v.meantFor() == r.ClusterType {
			return 0
		}
		return 1
	}
	slices.SortFunc(fit, func(a, b VPC) int {
		return cmp.Or(misfit(a)-misfit(b), len(a.Lacks())-len(b.Lacks()), len(a.Occupants)-len(b.Occupants), cmp.Compare(a.ID, b.ID))
	})
	return fit, nil
}
