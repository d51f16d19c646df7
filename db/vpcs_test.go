package db

import (
	"testing"

	"slipway/internal/fleet"
)

// putClaim stores a claim without asking the rules, so that only the schema can refuse it.
func (s store) putClaim(vpcID, clusterID string, slot fleet.Slot, state fleet.ClaimState) error {
	return s.Update(s.t.Context(), func(tx Tx) error {
		_, err := tx.ChangeVPC(s.t.Context(), vpcID, func(v *fleet.VPC) error {
			v.Claims = append(v.Claims, fleet.Claim{ClusterID: clusterID, Slot: slot, State: state})
			v.Events = append(v.Events, fleet.Event{Action: "vpc.claim"})
			return nil
		})
		return err
	})
}

func TestTheSchemaAllowsOneHolderPerSlotAndOneVPCPerCluster(t *testing.T) {
	s := newStore(t)
	outcomes := race(50, func(int) error { return s.putClaim("vpc-1", fleet.NewID(), fleet.Primary, fleet.Claiming) })
	expect(t, "outcomes", outcomes, map[fleet.Code]int{"": 1, fleet.Conflict: 49})
	expect(t, "audit rows", s.count("events"), 1)

	check(t, s.putClaim("vpc-1", "leaving", fleet.Secondary, fleet.Releasing))
	expectError(t, s.putClaim("vpc-1", "next", fleet.Secondary, fleet.Claiming), fleet.Conflict, "secondary slot of vpc-1")
	check(t, s.putClaim("vpc-1", "past", fleet.Primary, fleet.Released))

	check(t, s.putClaim("vpc-2", "leaving", fleet.Primary, fleet.Claimed))
	expectError(t, s.putClaim("vpc-3", "leaving", fleet.Primary, fleet.Claiming), fleet.Conflict, "already has a VPC")
}

func TestTheClaimsOfARemovedClusterAndOfItsClustersBeginToBeReleased(t *testing.T) {
	s := newStore(t)
	management, other := imported("mgmt"), imported("other")
	managed := discovered("prod", management)
	s.addClusters(management, managed, other)
	for vpcID, c := range map[string]fleet.Cluster{"vpc-1": management, "vpc-2": managed, "vpc-3": other} {
		check(t, s.putClaim(vpcID, c.ID, fleet.Primary, fleet.Claimed))
	}
	s.update(func(tx Tx) error { return tx.DeleteCluster(t.Context(), management.ID, fleet.Event{}) })
	expect(t, "claims being released", s.count("claims WHERE state = 'releasing'"), 2)
	expect(t, "the other's VPC", s.cluster(other.ID).VPCID, "vpc-3")
}
