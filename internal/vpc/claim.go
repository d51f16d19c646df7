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

// Slot is a cluster's position in a VPC. A VPC has two.
type Slot string

// The slots. Secondary is used during a migration, while two clusters share a VPC.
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

// ClaimState is the progress of a claim's tag writes.
type ClaimState string

// The states of a claim. Claiming and Releasing are stored before their tags are written.
const (
	Claiming  ClaimState = "claiming"
	Claimed   ClaimState = "claimed"
	Releasing ClaimState = "releasing"
	// A Released claim holds nothing. It is kept for TagLag, so that a
	// stale read of its tags is not mistaken for another provisioner's claim.
	Released ClaimState = "released"
)

// TagLag is how long a read of EC2 tags may lag behind a write.
const TagLag = 5 * time.Minute

// Claim reserves a slot of a VPC for a cluster. If the cluster is removed, the claim stays until its tags are removed.
type Claim struct {
	ClusterID   string
	ClusterName string
	RealName    string // the cluster name that its load balancer controller uses; empty if unknown
	Slot        Slot
	State       ClaimState
	Owner       string // the value for the owner tag; empty if the claim does not write that tag
	AddedOwner  bool   // the VPC had no owner tag before
	Confirmed   bool   // a read has shown the claim's tags, so a later difference is drift; once released, a read has shown Successor in both slots
	Problem     string // why the tags are not yet written or removed
	Importing   bool   // made as part of an import, which is undone if the claim fails
	Successor   string // another provisioner's secondary that the release promotes; cleared once the promotion is complete
	ChangedAt   time.Time
}

// Holds reports whether the claim is in place or being made.
func (c Claim) Holds() bool { return c.State == Claiming || c.State == Claimed }

// ClaimRequest asks for a VPC.
type ClaimRequest struct {
	VPCID       string      // empty means any free one
	Scope       fleet.Scope // where to look for it
	Slot        Slot
	ClusterType ClusterType // empty if not given
	Importing   bool        // the claim is part of the cluster's import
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

// Holder is the cluster in a slot. If it belongs to another provisioner, only its ID is known.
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

// Holder returns the cluster in the slot. The database is authoritative for Slipway's clusters, and the tags for all others.
func (v VPC) Holder(slot Slot) (Holder, bool) {
	for _, c := range v.Claims {
		if c.Slot == slot && c.State != Released {
			return Holder{Claim: c}, true
		}
	}
	return v.foreignHolder(slot)
}

// Holders lists the clusters in the VPC's slots, the primary first.
func (v VPC) Holders() (holders []Holder) {
	for _, slot := range []Slot{Primary, Secondary} {
		if h, ok := v.Holder(slot); ok {
			holders = append(holders, h)
		}
	}
	return holders
}

// foreignHolder returns the cluster that the slot's tag names, unless Slipway has a claim for that cluster.
func (v VPC) foreignHolder(slot Slot) (Holder, bool) {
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

// Refusal returns why the VPC cannot satisfy the request, or nil if it can.
func (v VPC) Refusal(r ClaimRequest) error {
	if v.Gone {
		return fault.Errorf(fault.Invalid, "%s no longer exists in %s", v.ID, v.Scope)
	}
	return cmp.Or(v.refuseType(r.ClusterType), v.refuseSlot(r.Slot))
}

// refuseType keeps kops out of a VPC that contains, or may contain, an EKS cluster.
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
	case slot == Secondary && v.PromotionPending():
		return fault.Errorf(fault.Conflict, "%s may have left %s just as it was promoted: try again in %s", primary, v.ID, display.Duration(TagLag))
	case slot == Secondary && primary.State != Claimed:
		return fault.Errorf(fault.Conflict, "%s is still %s %s: try again once that is done", primary, primary.State, v.ID)
	}
	return nil
}

// Pick returns the VPCs that can satisfy the request, the best first, or an error that says why none can.
func Pick(vpcs []VPC, r ClaimRequest) ([]VPC, error) {
	var fit []VPC
	var refusal error
	for _, v := range vpcs {
		// A VPC that is reserved for another cluster type can only be claimed by its ID.
		if !v.Free() || r.ClusterType != "" && v.reservedFor() != "" && v.reservedFor() != r.ClusterType {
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
		if v.reservedFor() == r.ClusterType {
			return 0
		}
		return 1
	}
	slices.SortFunc(fit, func(a, b VPC) int {
		return cmp.Or(misfit(a)-misfit(b), len(a.MissingParts())-len(b.MissingParts()), len(a.Occupants)-len(b.Occupants), cmp.Compare(a.ID, b.ID))
	})
	return fit, nil
}

// OpenSlot returns the slot that can be claimed, or "" if neither can.
func (v VPC) OpenSlot() Slot {
	for _, slot := range []Slot{Primary, Secondary} {
		if v.Refusal(ClaimRequest{Slot: slot}) == nil {
			return slot
		}
	}
	return ""
}
