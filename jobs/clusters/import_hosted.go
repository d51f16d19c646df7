package clusters

import (
	"context"
	"slices"

	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/safely"
)

// MaxHostedImports is the most clusters that one request imports.
const MaxHostedImports = 100

const importsAtOnce = 4

// ImportResult is how the import of one hosted cluster came out.
type ImportResult struct {
	Access  fleet.Access
	Cluster fleet.Cluster
	Failure error
}

// ImportHosted imports several clusters under their own names. One that fails stops no other.
func (s *Service) ImportHosted(ctx context.Context, by account.User, picked []fleet.Access, tool fleet.Tool) ([]ImportResult, error) {
	if len(picked) == 0 || len(picked) > MaxHostedImports {
		return nil, fault.Errorf(fault.Invalid, "choose between 1 and %d EKS clusters to import, not %d", MaxHostedImports, len(picked))
	}
	names := make([]string, len(picked))
	for i, access := range picked {
		name := access.CloudName
		if taken, _ := s.DB.NameTaken(ctx, name); taken || slices.Contains(names[:i], name) { // if that cannot be read, the import says so
			name = access.Scope.String() + "/" + name
		}
		names[i] = name
	}
	outcomes := make([]ImportResult, len(picked))
	failures := safely.Each(picked, importsAtOnce, func(i int, access fleet.Access) (err error) {
		outcomes[i].Cluster, err = s.Import(ctx, by, Import{Name: names[i], Access: access, Settings: fleet.Settings{VersionTool: tool}})
		return err
	})
	for i := range outcomes {
		outcomes[i].Access, outcomes[i].Failure = picked[i], failures[i]
	}
	return outcomes, nil
}
