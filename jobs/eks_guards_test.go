package jobs

import (
	"testing"

	"slipway/internal/aws"
	"slipway/internal/fault"
	"slipway/internal/sandbox"
)

func TestAnImportByANameThatTwoRegionsHaveIsRefused(t *testing.T) {
	f := newWorld(t, func(w *world) {
		w.cloud = aws.NewAt(w.aws.URL, aws.Config{Regions: []string{"eu-west-1", "us-east-1"}, Attempts: 1, EKSRate: 1e6})
		w.network = w.cloud
	}).addEKS(small)
	f.aws.Region(sandbox.DefaultAccountID, "us-east-1").AddEKSCluster(sandbox.EKSSpec{Name: f.eks.Name})
	_, err := f.tryImport()
	requireError(t, err, fault.Invalid, "both default/eu-west-1 and default/us-east-1")
}
