package db

import (
	"os"
	"regexp"
	"testing"

	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/vpc"
)

// putClaim stores a claim without asking the rules, so that only the schema can refuse it.
func (s store) putClaim(vpcID, clusterID string, slot vpc.Slot, state vpc.ClaimState) error {
	return s.Update(s.t.Context(), func(tx Tx) error {
		_, err := tx.ChangeVPC(s.t.Context(), vpcID, func(v *vpc.VPC) error {
			v.Claims = append(v.Claims, vpc.Claim{ClusterID: clusterID, Slot: slot, State: state})
			v.Events = append(v.Events, fleet.Event{Action: "vpc.claim"})
			return nil
		})
		return err
	})
}

func TestTheSchemaAllowsOneHolderPerSlotAndOneVPCPerCluster(t *testing.T) {
	s := newStore(t)
	outcomes := race(50, func(int) error { return s.putClaim("vpc-1", fleet.NewID(), vpc.Primary, vpc.Claiming) })
	expect(t, "outcomes", outcomes, map[fault.Code]int{"": 1, fault.Conflict: 49})
	expect(t, "audit rows", s.count("events"), 1)

	check(t, s.putClaim("vpc-1", "leaving", vpc.Secondary, vpc.Releasing))
	expectError(t, s.putClaim("vpc-1", "next", vpc.Secondary, vpc.Claiming), fault.Conflict, "secondary slot of vpc-1")
	check(t, s.putClaim("vpc-1", "past", vpc.Primary, vpc.Released))

	check(t, s.putClaim("vpc-2", "leaving", vpc.Primary, vpc.Claimed))
	expectError(t, s.putClaim("vpc-3", "leaving", vpc.Primary, vpc.Claiming), fault.Conflict, "already has a VPC")
}

func TestTheClaimsOfARemovedClusterAndOfItsClustersBeginToBeReleased(t *testing.T) {
	s := newStore(t)
	management, other := imported("mgmt"), imported("other")
	managed := discovered("prod", management)
	s.addClusters(management, managed, other)
	for vpcID, c := range map[string]fleet.Cluster{"vpc-1": management, "vpc-2": managed, "vpc-3": other} {
		check(t, s.putClaim(vpcID, c.ID, vpc.Primary, vpc.Claimed))
	}
	s.update(func(tx Tx) error { return tx.DeleteCluster(t.Context(), management.ID, fleet.Event{}) })
	expect(t, "claims being released", s.count("claims WHERE state = 'releasing'"), 2)
	expect(t, "the other's VPC", s.cluster(other.ID).VPCID, "vpc-3")
}

// The release's IAM policy allows no other keys, and its claims must not need a newer one to go.
func TestTheClaimsOfSchema8StandAndAreReleasedWithTheTagsOfThatRelease(t *testing.T) {
	text, err := os.ReadFile("testdata/releases/schema-8.sql")
	check(t, err)
	s := openStore(t, load(t, string(text)))
	vpcs, err := s.VPCs(t.Context(), fleet.Query{})
	check(t, err)
	oldKey := regexp.MustCompile(`^(Available|Cloud\w+|KubernetesCluster|kubernetes.io/cluster/\w+-external-k8s)$`)
	released := 0
	for _, v := range vpcs.Items {
		for _, c := range v.Claims {
			if !c.Holds() {
				continue
			}
			expect(t, "the cluster's VPC", s.cluster(c.ClusterID).VPCID, v.ID)
			v.Release(c.ClusterID, account.User{Name: "ada"}, v.ReadAt)
			c, _ = v.ClaimOf(c.ClusterID)
			for _, w := range v.Writes(c) {
				for key := range w.Tags {
					if !w.BestEffort && !oldKey.MatchString(key) {
						t.Errorf("the release of %s depends on a write of %s", c.ClusterName, key)
					}
				}
				if w.Resources[0] == v.ID && !w.Delete {
					released++
				}
			}
		}
	}
	expect(t, "slots that are given up", released, 4)
}
