package jobs

import (
	"context"

	"golang.org/x/sync/errgroup"

	"slipway/internal/fleet"
	"slipway/internal/safely"
)

// MaxEKSImports is the most clusters that one request imports.
const MaxEKSImports = 100

const importsAtOnce = 4

// Imported is how the import of one EKS cluster came out.
type Imported struct {
	Access  fleet.Access
	Cluster fleet.Cluster
	Failure error
}

// ImportEKS imports several clusters under their own names. One that fails stops no other.
func (s *Clusters) ImportEKS(ctx context.Context, by fleet.User, picked []fleet.Access) ([]Imported, error) {
	if len(picked) == 0 || len(picked) > MaxEKSImports {
		return nil, fleet.Errorf(fleet.Invalid, "choose between 1 and %d EKS clusters to import, not %d", MaxEKSImports, len(picked))
	}
	outcomes, named := make([]Imported, len(picked)), map[string]bool{}
	var imports errgroup.Group
	imports.SetLimit(importsAtOnce)
	for i, access := range picked {
		outcomes[i].Access = access
		name := access.EKSName
		if taken, _ := s.DB.NameTaken(ctx, name); taken || named[name] { // if that cannot be read, the import says so
			name = access.Scope.String() + "/" + name
		}
		named[name] = true
		imports.Go(func() error {
			outcomes[i].Failure = safely.Run(func() (err error) {
				outcomes[i].Cluster, err = s.Import(ctx, by, Import{Name: name, Access: access})
				return err
			})
			return nil
		})
	}
	return outcomes, imports.Wait()
}
