package vpc

import (
	"fmt"
	"slices"
	"time"

	"slipway/internal/account"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// Claim stores the intent to tag the VPC for a cluster, or returns why not and changes nothing.
func (v *VPC) Claim(c fleet.Cluster, r ClaimRequest, owner string, by account.User, now time.Time) error {
	if old, ok := v.ClaimOf(c.ID); ok && old.State != Released {
		return fault.Errorf(fault.Conflict, "%s already has a claim on %s, which is %s", c.Name, v.ID, old.State)
	}
	if err := v.Refusal(r); err != nil {
		return err
	}
	claim := Claim{ClusterID: c.ID, ClusterName: c.Name, RealName: c.Hosted.Name, Slot: r.Slot, Importing: r.Importing}
	if r.Slot == Primary {
		_, hasOwner := v.Tags[tagOwner]
		// A stale read may still show an owner tag that a release has just deleted.
		before, justReleased := v.ClaimOf(v.tagged(Primary))
		claim.Owner, claim.AddedOwner = owner, !hasOwner || justReleased && before.AddedOwner
	}
	v.move(claim, Claiming, now)
	v.log(claim, now, by.Name, "vpc.claim", "Claims %s as %s", v.ID, r.Slot)
	return nil
}

// Release stores the intent to undo a cluster's claim, if it has one.
func (v *VPC) Release(clusterID string, by account.User, now time.Time) {
	if c, ok := v.ClaimOf(clusterID); ok && c.Holds() {
		v.move(c, Releasing, now)
		v.log(c, now, by.Name, "vpc.release", "Releases %s", v.ID)
	}
}

// Repair stores the intent to rewrite the tags that have drifted. It never takes a slot from another provisioner.
func (v *VPC) Repair(by account.User, now time.Time) error {
	drifted := slices.DeleteFunc(slices.Clone(v.Claims), func(c Claim) bool { return len(v.DriftOf(c)) == 0 })
	for _, c := range drifted {
		if v.Gone {
			return fault.Errorf(fault.Conflict, "%s no longer exists in %s: release the claim of %s", v.ID, v.Scope, c.ClusterName)
		}
		if other, taken := v.foreignHolder(c.Slot); taken {
			return fault.Errorf(fault.Conflict, "the tags of %s give its %s slot to %s: have that release it, or release the claim of %s", v.ID, c.Slot, other, c.ClusterName)
		}
	}
	for _, c := range drifted {
		v.log(c, now, by.Name, "vpc.repair", "Repairs the tags of %s: %s", v.ID, display.ListNames(v.DriftOf(c)))
		if _, hasPrimary := v.Holder(Primary); !hasPrimary {
			c.Slot = Primary
		}
		v.move(c, Claiming, now)
	}
	return nil
}

// Read applies a fresh read of the VPC, unless a later read is already stored.
// A stored read that is dated in the future is replaced, since the clock must have been set back.
func (v *VPC) Read(fresh VPC, now time.Time) {
	if fresh.ReadAt.Before(v.ReadAt) && !v.ReadAt.After(now) {
		return
	}
	drifted := len(v.Drift()) > 0
	fresh.Claims, fresh.Events, fresh.FailedImports = v.Claims, v.Events, v.FailedImports
	fresh.carryOver(*v)
	*v = fresh
	v.Claims = slices.DeleteFunc(slices.Clone(v.Claims), fresh.canForget) // canForget reads the other claims too
	v.followSlots()

	for _, c := range slices.Clone(v.Claims) {
		_, taken := v.foreignHolder(c.Slot)
		_, hasPrimary := v.Holder(Primary)
		switch {
		case c.State != Released && !hasPrimary && v.tagged(Primary) == c.ClusterID: // another provisioner's release promoted it
			v.promote(c, v.ReadAt)
		case c.State == Claiming && (taken || !hasPrimary):
			v.Abandon(c.ClusterID, v.Lost(c), v.ReadAt)
		case c.State == Claimed && len(v.differences(c)) == 0, v.successorInBothSlots(c):
			c.Confirmed = true
			v.put(c)
		case !drifted && len(v.DriftOf(c)) > 0:
			v.log(c, v.ReadAt, fleet.System, "vpc.drift", "The tags have drifted: %s", display.ListNames(v.DriftOf(c)))
		}
	}
}

// goneRetention is how long released claims are kept for a missing VPC.
// Credentials for the wrong account also make a VPC look missing, so it may return with its tags.
const goneRetention = 30 * 24 * time.Hour

// canForget reports whether a released claim has certainly left no tag behind.
func (v VPC) canForget(c Claim) bool {
	if v.Gone {
		return c.State == Released && v.ReadAt.Sub(c.ChangedAt) >= goneRetention
	}
	return c.State == Released && v.lagOver(c) && !v.needsCleanup(c)
}

// ReadFailed records a failed read. The last successful read and its time are kept.
func (v *VPC) ReadFailed(cause error) {
	v.Problem = fault.MessageOf(cause)
	v.WriteFailed(cause)
}

// Lost explains a claim that ended before its tags were in place.
func (v VPC) Lost(c Claim) error {
	if other, taken := v.foreignHolder(c.Slot); taken {
		return fault.Errorf(fault.Conflict, "%s is taken: its %s is %s", v.ID, c.Slot, other)
	}
	return fault.Errorf(fault.Conflict, "this claim on %s, or the primary that it was to join, was released while it was being made", v.ID)
}

// Due returns a claim that has tags to write or to remove.
func (v VPC) Due() (Claim, bool) {
	for _, c := range v.Claims {
		if c.State == Claiming || c.State == Releasing || c.State == Released && (v.lagOver(c) || c.Confirmed) && !v.Gone {
			return c, true
		}
	}
	return Claim{}, false
}

// lagOver reports whether the latest read began late enough to show all of the claim's writes.
func (v VPC) lagOver(c Claim) bool { return v.ReadAt.Sub(c.ChangedAt) >= TagLag }

// mentions reports whether any tag names the claim's cluster.
func (v VPC) mentions(c Claim) bool {
	return v.tagged(Primary) == c.ClusterID || v.tagged(Secondary) == c.ClusterID || len(v.taggedResources(c)) > 0
}

// needsCleanup reports whether a release has left tags that still need to be removed or reset.
func (v VPC) needsCleanup(c Claim) bool {
	return v.mentions(c) || len(v.removeNames(c)) > 0 || len(v.vacate(c)) > 0
}

// RecordWrites records that all the Writes of a claim were made.
func (v *VPC) RecordWrites(written Claim, now time.Time) {
	if written.State == Released && !written.Confirmed {
		v.log(written, now, fleet.System, "vpc.released", "Released %s again, since a later read showed tags that the release had missed", v.ID)
	}
	c, _ := v.ClaimOf(written.ClusterID)
	if c.State != written.State || c.Slot != written.Slot {
		return // the claim changed during the writes, and is due again
	}
	switch c.State {
	case Claiming:
		c.State, c.ChangedAt, c.Confirmed, c.Problem, c.Importing = Claimed, now, len(v.differences(c)) == 0, "", false
		v.put(c)
		v.log(c, now, fleet.System, "vpc.claimed", "Tagged %s", v.ID)
	case Releasing:
		slot, held := v.vacates(c)
		c.State, c.ChangedAt, c.Problem = Released, now, ""
		c.Confirmed = v.successorInBothSlots(c)
		v.put(c)
		v.log(c, now, fleet.System, "vpc.released", "Released %s", v.ID)
		if successor, ok := v.Holder(Secondary); ok && held && slot == Primary && !successor.Foreign {
			successor.Owner, successor.AddedOwner = c.Owner, c.AddedOwner
			v.promote(successor.Claim, now)
		}
	default:
		c.Successor = ""
		v.move(c, Released, now) // these writes may lag too
	}
}

// WriteFailed records why the VPC's tags could not be written. The writes are retried.
func (v *VPC) WriteFailed(cause error) {
	for i, c := range v.Claims {
		if c.State == Claiming || c.State == Releasing {
			v.Claims[i].Problem = fault.MessageOf(cause)
		}
	}
}

// Abandon releases a claim that could not be made, which removes any tags that it wrote. If the claim was part of an import, that is undone too.
func (v *VPC) Abandon(clusterID string, cause error, now time.Time) {
	if c, ok := v.ClaimOf(clusterID); ok && c.Holds() {
		v.move(c, Releasing, now)
		v.log(c, now, fleet.System, "vpc.abandon", "Gave up the claim on %s: %s", v.ID, fault.MessageOf(cause))
		if c.Importing {
			v.FailedImports = append(v.FailedImports, FailedImport{c.ClusterID, fault.MessageOf(cause)})
		}
	}
}

func (v *VPC) promote(c Claim, now time.Time) {
	c.Slot = Primary
	v.move(c, c.State, now)
	v.log(c, now, fleet.System, "vpc.promote", "Became the primary of %s", v.ID)
}

func (v *VPC) move(c Claim, state ClaimState, now time.Time) {
	c.State, c.ChangedAt, c.Confirmed, c.Problem = state, now, false, ""
	v.put(c)
}

func (v *VPC) put(c Claim) {
	if i := slices.IndexFunc(v.Claims, func(other Claim) bool { return other.ClusterID == c.ClusterID }); i >= 0 {
		v.Claims[i] = c
	} else {
		v.Claims = append(v.Claims, c)
	}
}

func (v *VPC) log(c Claim, at time.Time, actor, action, format string, args ...any) {
	v.Events = append(v.Events, fleet.Event{
		At: at, Actor: actor, Action: action, Message: fmt.Sprintf(format, args...), ClusterID: c.ClusterID, ClusterName: c.ClusterName,
	})
}
