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
	"slipway/internal/safely"
	"slipway/internal/vpc"
)

// Import is a request to import a cluster.
type Import struct {
	Name       string
	Kubeconfig fleet.Kubeconfig // empty if Access names a secret or a hosted cluster
	Access     fleet.Access
	Labels     map[string]string
	Settings   fleet.Settings
	Claim      *vpc.ClaimRequest // nil if it claims no VPC
}

// Import connects to a cluster and, only if that works, stores it and claims its VPC.
// A cluster that was already discovered keeps its entry.
func (s *Service) Import(ctx context.Context, by account.User, in Import) (fleet.Cluster, error) {
	name, err := input.CleanName(in.Name)
	if err != nil {
		return fleet.Cluster{}, err
	}
	in.Name = name
	c, conn, err := s.connectNew(ctx, in)
	if err != nil {
		return fleet.Cluster{}, err
	}
	if known, err := existingEntry(ctx, s.DB.Reader, c); err != nil {
		return fleet.Cluster{}, err
	} else if known.ID != "" {
		return s.addImportTo(ctx, by, known, c, conn, in.Claim)
	}
	add := func(tx db.Tx) error {
		if known, err := existingEntry(ctx, tx.Reader, c); err != nil {
			return err
		} else if known.ID != "" {
			return fault.Errorf(fault.Conflict, "this cluster has just been discovered as %s: import it again", known.Name)
		}
		if err := tx.AddCluster(ctx, c); err != nil {
			return err
		}
		return s.saveConnection(ctx, tx, c, conn, c.Event(c.CreatedAt, by.Name, "cluster.import", "Imported "+conn.String()))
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

// addImportTo adds imported credentials to the entry of a discovered cluster, which keeps its ID and name.
func (s *Service) addImportTo(ctx context.Context, by account.User, known, imported fleet.Cluster, conn connection, claim *vpc.ClaimRequest) (fleet.Cluster, error) {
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
		c, err := existingEntry(ctx, tx.Reader, imported)
		if err != nil {
			return err
		} else if c.ID != known.ID {
			return fault.Errorf(fault.Conflict, "%s has just left Slipway: import it again", known.Name)
		}
		c.Discovery.Fingerprint = cmp.Or(c.Discovery.Fingerprint, c.Report.Fingerprint)
		c.AddImport(imported, s.Now())
		tx.enqueue(c.ID)
		return s.saveConnection(ctx, tx.Tx, c, conn, c.Event(s.Now(), by.Name, "cluster.import", "Imported "+conn.String()+", which is this cluster"))
	})
	if err != nil {
		return fleet.Cluster{}, err
	}
	return s.DB.Cluster(ctx, known.ID)
}

// Test is a dry run of Import. It returns the probed cluster with its health and claim warnings, and stores nothing.
func (s *Service) Test(ctx context.Context, in Import) (fleet.Cluster, error) {
	c, conn, err := s.connectNew(ctx, in)
	if err == nil {
		_, err = existingEntry(ctx, s.DB.Reader, c)
	}
	for _, f := range s.Findings(c, conn.nodes, vpc.VPC{}) {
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
		utilities = s.options.Utilities // a cluster that claims a VPC gets the default checks
	}
	conn, err := s.connect(ctx, in.Kubeconfig, in.Access, utilities)
	if err != nil {
		return fleet.Cluster{}, connection{}, err
	}
	if c.Access = conn.access; c.Access.CloudName != "" && len(labels) == 0 {
		c.Labels = conn.hosted.Labels()
	}
	c.OwnLabels = c.Labels
	c.SetHosted(conn.hosted, s.Now())
	c.RecordProbe(conn.report, s.Now())
	return c, conn, nil
}

// existingEntry returns the discovered entry that an import must be added to, or the zero Cluster if it needs a new one.
// Entries match by kube-system UID, so another address or credential never creates a duplicate.
func existingEntry(ctx context.Context, r db.Reader, c fleet.Cluster) (fleet.Cluster, error) {
	duplicates, err := r.Duplicates(ctx, c)
	if err != nil {
		return fleet.Cluster{}, err
	}
	if i := slices.IndexFunc(duplicates, fleet.Cluster.Imported); i >= 0 {
		return fleet.Cluster{}, fault.Errorf(fault.Conflict, "this cluster is already imported, as %s", duplicates[i].Name)
	}
	if len(duplicates) == 0 {
		taken, err := r.NameTaken(ctx, c.Name)
		if taken {
			err = fault.Errorf(fault.Conflict, "another cluster is already named %s", c.Name)
		}
		return fleet.Cluster{}, err
	}
	known := duplicates[0]
	if known.Discovered() && c.Report.ClusterAPI == "" && !c.IsHosted() { // importing a discovered cluster is useful only if it is a management cluster or hosted
		return fleet.Cluster{}, fault.Errorf(fault.Conflict, "this cluster is already in Slipway as %s, discovered in %s", known.Name, known.ManagementName)
	}
	return known, nil
}

// MaxHostedImports is the most clusters that one request imports.
const MaxHostedImports = 100

const importsAtOnce = 4

// ImportResult is the result of importing one hosted cluster.
type ImportResult struct {
	Access  fleet.Access
	Cluster fleet.Cluster
	Failure error
}

// ImportHosted imports several clusters under their cloud names. One failure does not stop the others.
func (s *Service) ImportHosted(ctx context.Context, by account.User, picked []fleet.Access, tool fleet.Tool) ([]ImportResult, error) {
	if len(picked) == 0 || len(picked) > MaxHostedImports {
		return nil, fault.Errorf(fault.Invalid, "choose between 1 and %d clusters to import, not %d", MaxHostedImports, len(picked))
	}
	names := make([]string, len(picked))
	for i, access := range picked {
		name := access.CloudName
		if taken, _ := s.DB.NameTaken(ctx, name); taken || slices.Contains(names[:i], name) { // Import reports a database error
			name = access.Scope.String() + "/" + name
		}
		names[i] = name
	}
	results := make([]ImportResult, len(picked))
	failures := safely.Each(picked, importsAtOnce, func(i int, access fleet.Access) (err error) {
		results[i].Cluster, err = s.Import(ctx, by, Import{Name: names[i], Access: access, Settings: fleet.Settings{VersionTool: tool}})
		return err
	})
	for i := range results {
		results[i].Access, results[i].Failure = picked[i], failures[i]
	}
	return results, nil
}
