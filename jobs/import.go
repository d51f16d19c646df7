package jobs

import (
	"cmp"
	"context"

	"slipway/db"
	"slipway/internal/fleet"
)

// Import is a request to bring a cluster in.
type Import struct {
	Name       string
	Kubeconfig fleet.Kubeconfig
	Context    string // empty means the lone or the current one
	Labels     map[string]string
}

// Import connects to a cluster and, only if that works, stores it.
func (s *Clusters) Import(ctx context.Context, by fleet.User, in Import) (fleet.Cluster, error) {
	name, err1 := fleet.CleanName(in.Name)
	labels, err2 := fleet.CleanLabels(in.Labels)
	kubeconfig, err3 := s.Inspector.Reduce(in.Kubeconfig, in.Context)
	if err := cmp.Or(err1, err2, err3); err != nil {
		return fleet.Cluster{}, err
	}
	report, nodes, err := s.inspectImported(ctx, kubeconfig)
	if fleet.CodeOf(err) == fleet.Internal {
		return fleet.Cluster{}, err // not the kubeconfig's fault, and the cause must reach the log
	} else if err != nil {
		return fleet.Cluster{}, fleet.Errorf(fleet.Invalid, "the kubeconfig cannot be used: %s", fleet.MessageOf(err))
	}

	now := s.Now()
	c := fleet.Cluster{ID: fleet.NewID(), Name: name, Labels: labels, Kind: fleet.External, State: fleet.Stable, CreatedAt: now}
	c.Answered(report, now)
	err = s.DB.Update(ctx, func(tx db.Tx) error {
		if err := refuseTwin(ctx, tx, c); err != nil {
			return err
		}
		if err := tx.AddCluster(ctx, c, c.Event(now, by.Name, "cluster.import", "Imported "+report.Endpoint)); err != nil {
			return err
		}
		if err := tx.SetNodes(ctx, c.ID, nodes); err != nil {
			return err
		}
		return tx.SetCredential(ctx, fleet.Credential{ClusterID: c.ID, Sealed: s.Key.Seal(kubeconfig, c.ID)})
	})
	if err != nil {
		return fleet.Cluster{}, err
	}
	s.queue.Add(c.ID)
	return c, nil
}

// refuseTwin goes by the cluster's identity, so another address or credential makes no second cluster.
func refuseTwin(ctx context.Context, tx db.Tx, c fleet.Cluster) error {
	twins, err := tx.Identified(ctx, c.Report.Identity)
	if err != nil {
		return err
	}
	for _, twin := range twins {
		switch {
		case twin.Imported():
			return fleet.Errorf(fleet.Conflict, "this cluster is already imported, as %s", twin.Name)
		case c.Report.ClusterAPI == "": // one that manages others must be imported for them to be found
			return fleet.Errorf(fleet.Conflict, "this cluster is already in Slipway as %s, discovered in %s", twin.Name, twin.ManagementName)
		}
	}
	taken, err := tx.NameTaken(ctx, c.Name)
	if taken {
		return fleet.Errorf(fleet.Conflict, "another cluster is already named %s", c.Name)
	}
	return err
}
