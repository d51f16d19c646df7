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
	Kubeconfig fleet.Kubeconfig // empty if Access names a secret or an EKS cluster
	Access     fleet.Access
	Labels     map[string]string
	Settings   fleet.Settings
	Claim      *fleet.ClaimRequest // nil if it claims no VPC
}

// Import connects to a cluster and, only if that works, stores it and claims its VPC.
func (s *Clusters) Import(ctx context.Context, by fleet.User, in Import) (fleet.Cluster, error) {
	name, err := fleet.CleanName(in.Name)
	if err != nil {
		return fleet.Cluster{}, err
	}
	in.Name = name
	c, a, err := s.try(ctx, in)
	if err != nil {
		return fleet.Cluster{}, err
	}
	add := func(tx db.Tx) error {
		if err := refuseTwin(ctx, tx.Reader, c); err != nil {
			return err
		}
		if err := tx.AddCluster(ctx, c); err != nil {
			return err
		}
		return s.arrived(ctx, tx, c, a, c.Event(c.CreatedAt, by.Name, "cluster.import", "Imported "+a.String()))
	}
	if in.Claim == nil {
		err = s.DB.Update(ctx, add)
	} else if err = s.VPCs.claim(ctx, by, c, *in.Claim, add); err != nil {
		err = cmp.Or(s.undoImport(context.WithoutCancel(ctx), c, err), err)
	}
	if err != nil {
		return fleet.Cluster{}, err
	}
	s.queue.Add(c.ID)
	return s.DB.Cluster(ctx, c.ID)
}

// undoImport removes a cluster that was stored with a claim, if that claim's tags could not be written.
func (s *Clusters) undoImport(ctx context.Context, c fleet.Cluster, cause error) error {
	return s.DB.Update(ctx, func(tx db.Tx) error {
		if _, err := tx.Cluster(ctx, c.ID); fleet.CodeOf(err) == fleet.NotFound {
			return nil
		}
		return tx.DeleteCluster(ctx, c.ID, c.Event(s.Now(), fleet.System, "cluster.remove", "The import was undone: "+fleet.MessageOf(cause)))
	})
}

// Test connects as Import would, and returns what it saw, with the warnings of the cluster itself. It stores and claims nothing.
func (s *Clusters) Test(ctx context.Context, in Import) (fleet.Cluster, error) {
	c, a, err := s.try(ctx, in)
	for _, f := range s.findings(c, a.nodes, fleet.VPC{}) {
		c.Warnings = append(c.Warnings, fleet.Warning{Finding: f})
	}
	return c, err
}

func (s *Clusters) try(ctx context.Context, in Import) (fleet.Cluster, arrival, error) {
	labels, err1 := fleet.CleanLabels(in.Labels)
	utilities, err2 := fleet.CleanUtilities(in.Settings.Utilities)
	if err := cmp.Or(err1, err2); err != nil {
		return fleet.Cluster{}, arrival{}, err
	}
	c := fleet.Cluster{ID: fleet.NewID(), Name: in.Name, Labels: labels, Kind: fleet.External, State: fleet.Stable, Settings: in.Settings, CreatedAt: s.Now()}
	c.Utilities = utilities
	if utilities = c.UtilitiesToCheck(s.Utilities); utilities == nil && in.Claim != nil {
		utilities = s.Utilities // it is about to hold a VPC
	}
	a, err := s.connect(ctx, in.Kubeconfig, in.Access, utilities)
	if err != nil {
		return fleet.Cluster{}, arrival{}, err
	}
	if c.Access = a.access; c.Access.EKSName != "" && len(labels) == 0 {
		c.Labels = a.eks.Labels()
	}
	c.DescribedByEKS(a.eks, s.Now())
	c.Answered(a.report, s.Now())
	return c, a, refuseTwin(ctx, s.DB.Reader, c)
}

// refuseTwin goes by the cluster's identity, so another address or credential makes no second cluster.
func refuseTwin(ctx context.Context, r db.Reader, c fleet.Cluster) error {
	twins, err := r.Identified(ctx, c.Report.Identity)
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
	taken, err := r.NameTaken(ctx, c.Name)
	if taken {
		return fleet.Errorf(fleet.Conflict, "another cluster is already named %s", c.Name)
	}
	return err
}
