package clusters

import (
	"context"
	"fmt"
	"slices"

	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// Remove removes an imported or missing cluster from Slipway, and releases its VPC. It changes nothing in any cluster.
// A cluster that another management cluster still manages loses only its imported credentials.
// Remove waits only briefly for AWS: if the release is still pending, it returns the VPC's ID.
func (s *Service) Remove(ctx context.Context, by account.User, id string) (heldVPC string, err error) {
	var c fleet.Cluster
	err = s.update(ctx, func(tx *clusterTx) (err error) {
		if c, err = tx.Cluster(ctx, id); err != nil {
			return err
		}
		tx.enqueue(id) // its next reconcile stops its watch
		return tx.remove(ctx, by, c)
	})
	if err != nil {
		return "", err
	}
	s.secrets.delete(secretKey(c.Access))
	ctx = context.WithoutCancel(ctx) // the release must begin even if the caller has hung up
	if released, err := s.options.VPCs.AwaitRelease(ctx, c); released || err != nil {
		return "", err
	}
	return c.VPCID, nil
}

func (tx *clusterTx) remove(ctx context.Context, by account.User, c fleet.Cluster) error {
	if !c.Removable() {
		return fault.Errorf(fault.Conflict, "%s was discovered in %s and would only come back: delete its Cluster object first, or remove %[2]s", c.Name, c.ManagementName)
	}
	described, err := tx.DiscoveredIn(ctx, c.ID)
	if err != nil {
		return err
	}
	described = slices.DeleteFunc(described, func(each fleet.Cluster) bool { return each.ID == c.ID })
	for _, each := range append(described, c) {
		if (each.UpgradeID != "" || each.Reserved && each.QueuedUpgradeID != "") && (each.ID == c.ID || each.ManagementID == c.ID && each.UpgradedByClusterAPI()) {
			return fault.Errorf(fault.Conflict, "%s has an active upgrade: let it end, or cancel it first", each.Name)
		}
	}
	for _, each := range described {
		if err := tx.detach(ctx, each, c); err != nil {
			return err
		}
	}

	c.DropCopiesIn(c.ID)
	if c.UnmergedDuplicate() { // its Cluster object gets a new entry with no history, which can then be merged
		c.Discovery.Copies = append(c.Discovery.Copies, fleet.Copy{ManagementID: c.ManagementID, ManagementName: c.ManagementName, Source: c.Source})
	}
	if c.UnmergedDuplicate() || !c.ManagedElsewhere() {
		return tx.forget(ctx, c, c.Event(tx.Now(), by.Name, "cluster.remove", "Removed from Slipway"))
	}
	c.DropImport()
	if err := tx.DeleteCredential(ctx, c.ID); err != nil {
		return err
	}
	return tx.store(ctx, &c, c.Event(tx.Now(), by.Name, "cluster.remove", "Removed its import: it stays, as discovered in "+c.ManagementName))
}

// detach separates a cluster from a management cluster that is being removed, as if its Cluster objects had been deleted.
func (tx *clusterTx) detach(ctx context.Context, c, management fleet.Cluster) (err error) {
	c.DropCopiesIn(management.ID)
	if c.ManagementID == management.ID && c.Discovered() {
		err = tx.orphan(ctx, &c, fmt.Sprintf("%s was in %s, which has been removed from Slipway", c.Source.Object(), management.Name))
	} else {
		err = tx.store(ctx, &c)
	}
	if err != nil || c.ManagementID != management.ID {
		return err
	}
	c.ManagementID = "" // otherwise deleting the management cluster would delete this entry too
	return tx.SaveCluster(ctx, c)
}
