package clusters

import (
	"cmp"
	"context"
	"slices"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/input"
	"slipway/internal/vpc"
)

// Import is a request to bring a cluster in.
type Import struct {
	Name       string
	Kubeconfig fleet.Kubeconfig // empty if Access names a secret or a hosted cluster
	Access     fleet.Access
	Labels     map[string]string
	Settings   fleet.Settings
	Claim      *vpc.ClaimRequest // nil if it claims no VPC
}

// Import connects to a cluster and, only if that works, stores it and claims its VPC.
// One that is known by its Cluster object keeps that entry.
func (s *Service) Import(ctx context.Context, by account.User, in Import) (fleet.Cluster, error) {
	name, err := input.CleanName(in.Name)
	if err != nil {
		return fleet.Cluster{}, err
	}
	in.Name = name
	c, a, err := s.connectNew(ctx, in)
	if err != nil {
		return fleet.Cluster{}, err
	}
	if known, err := entryFor(ctx, s.DB.Reader, c); err != nil {
		return fleet.Cluster{}, err
	} else if known.ID != "" {
		return s.join(ctx, by, known, c, a, in.Claim)
	}
	add := func(tx db.Tx) error {
		if known, err := entryFor(ctx, tx.Reader, c); err != nil {
			return err
		} else if known.ID != "" {
			return fault.Errorf(fault.Conflict, "this cluster has just been discovered as %s: import it again", known.Name)
		}
		if err := tx.AddCluster(ctx, c); err != nil {
			return err
		}
		return s.saveConnection(ctx, tx, c, a, c.Event(c.CreatedAt, by.Name, "cluster.import", "Imported "+a.String()))
	}
	if in.Claim == nil {
		err = s.DB.Update(ctx, add)
	} else {
		r := *in.Claim
		r.Importing = true
		err = s.options.VPCs.Claim(ctx, by, c, r, add)
	}
	if err != nil {
		return fleet.Cluster{}, err
	}
	s.queue.Add(c.ID)
	return s.DB.Cluster(ctx, c.ID)
}

// join gives an entry that is known by its Cluster object the credentials of an import. It keeps its ID and its name.
func (s *Service) join(ctx context.Context, by account.User, known, imported fleet.Cluster, a connection, claim *vpc.ClaimRequest) (fleet.Cluster, error) {
	if claim != nil {
		r := *claim
		if r.VPCID == "" && known.VPCID == "" && imported.Access.CloudName != "" {
			r.VPCID, r.Scope = imported.Hosted.VPCID, imported.Hosted.Scope
		}
		if _, err := s.ClaimVPC(ctx, by, known.ID, r); err != nil {
			return fleet.Cluster{}, err
		}
	}
	err := s.update(ctx, func(tx *clusterTx) error {
		c, err := entryFor(ctx, tx.Reader, imported)
		if err != nil {
			return err
		} else if c.ID != known.ID {
			return fault.Errorf(fault.Conflict, "%s has just left Slipway: import it again", known.Name)
		}
		c.Discovery.Fingerprint = cmp.Or(c.Discovery.Fingerprint, c.Report.Fingerprint)
		c.Join(imported, s.Now())
		tx.enqueue(c.ID)
		return s.saveConnection(ctx, tx.Tx, c, a, c.Event(s.Now(), by.Name, "cluster.import", "Imported "+a.String()+", which is this cluster"))
	})
	if err != nil {
		return fleet.Cluster{}, err
	}
	return s.DB.Cluster(ctx, known.ID)
}

// Test connects as Import would, and returns what it saw, with the warnings of the cluster itself and those before its claim. It stores and claims nothing.
func (s *Service) Test(ctx context.Context, in Import) (fleet.Cluster, error) {
	c, a, err := s.connectNew(ctx, in)
	if err == nil {
		_, err = entryFor(ctx, s.DB.Reader, c)
	}
	for _, f := range s.Findings(c, a.nodes, vpc.VPC{}) {
		c.Warnings = append(c.Warnings, fleet.Warning{Finding: f})
	}
	if err == nil && in.Claim != nil {
		var messages []string
		messages, err = ClaimWarnings(ctx, s.DB.Reader, c, in.Claim.VPCID)
		for _, message := range messages {
			c.Warnings = append(c.Warnings, fleet.Warning{Finding: fleet.Finding{Check: fleet.CheckVPC, Message: message, SeenAt: s.Now()}})
		}
	}
	return c, err
}

func (s *Service) connectNew(ctx context.Context, in Import) (fleet.Cluster, connection, error) {
	labels, err1 := fleet.CleanLabels(in.Labels)
	utilities, err2 := fleet.CleanUtilities(in.Settings.Utilities)
	if err := cmp.Or(err1, err2); err != nil {
		return fleet.Cluster{}, connection{}, err
	}
	c := fleet.Cluster{ID: fleet.NewID(), Name: in.Name, Labels: labels, Kind: fleet.External, State: fleet.Stable, Settings: in.Settings, CreatedAt: s.Now()}
	c.Utilities, c.Drivers = utilities, s.DB.Drivers
	if utilities = c.UtilitiesToCheck(s.options.Utilities); utilities == nil && in.Claim != nil {
		utilities = s.options.Utilities // it is about to hold a VPC
	}
	a, err := s.connect(ctx, in.Kubeconfig, in.Access, utilities)
	if err != nil {
		return fleet.Cluster{}, connection{}, err
	}
	if c.Access = a.access; c.Access.CloudName != "" && len(labels) == 0 {
		c.Labels = a.hosted.Labels()
	}
	c.OwnLabels = c.Labels
	c.SetHosted(a.hosted, s.Now())
	c.RecordProbe(a.report, s.Now())
	return c, a, nil
}

// entryFor returns the entry that an import is to join, or the zero Cluster if it is to get its own.
// It goes by the cluster's identity, so another address or credential makes no second cluster.
func entryFor(ctx context.Context, r db.Reader, c fleet.Cluster) (fleet.Cluster, error) {
	twins, err := r.Duplicates(ctx, c)
	if err != nil {
		return fleet.Cluster{}, err
	}
	if i := slices.IndexFunc(twins, fleet.Cluster.Imported); i >= 0 {
		return fleet.Cluster{}, fault.Errorf(fault.Conflict, "this cluster is already imported, as %s", twins[i].Name)
	}
	if len(twins) == 0 {
		taken, err := r.NameTaken(ctx, c.Name)
		if taken {
			err = fault.Errorf(fault.Conflict, "another cluster is already named %s", c.Name)
		}
		return fleet.Cluster{}, err
	}
	known := twins[0]
	if known.Discovered() && c.Report.ClusterAPI == "" && !c.IsHosted() { // an import adds the clusters that it manages, or what its service says of it
		return fleet.Cluster{}, fault.Errorf(fault.Conflict, "this cluster is already in Slipway as %s, discovered in %s", known.Name, known.ManagementName)
	}
	return known, nil
}
