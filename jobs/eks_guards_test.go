package jobs_test

import (
	"testing"

	"slipway/internal/aws"
	"slipway/internal/fault"
	awssim "slipway/internal/sandbox/aws"
)

func TestAnImportByANameThatTwoRegionsHaveIsRefused(t *testing.T) {
	f := newFixture(t, func(w *fixture) {
		w.options.Cloud = aws.NewAt(w.aws.URL, aws.Config{Regions: []string{"eu-west-1", "us-east-1"}, Attempts: 1, EKSRate: 1e6})
	}).addEKS(small)
	f.aws.Region(awssim.DefaultAccountID, "us-east-1").AddEKSCluster(awssim.EKSSpec{Name: f.eks.Name})
	_, err := f.tryImport()
	requireError(t, err, fault.Invalid, "both default/eu-west-1 and default/us-east-1")
}
