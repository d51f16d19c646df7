package eks

import (
	"cmp"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"slipway/internal/aws"
	"slipway/internal/diagnose"
	"slipway/internal/display"
	"slipway/internal/fleet"
)

// causes has every code of an update's errors. One that is added later counts as Unknown.
var causes = map[types.ErrorCode]fleet.Cause{
	types.ErrorCodeSubnetNotFound:               fleet.CauseNetwork,
	types.ErrorCodeSecurityGroupNotFound:        fleet.CauseNetwork,
	types.ErrorCodeVpcIdNotFound:                fleet.CauseNetwork,
	types.ErrorCodeEniLimitReached:              fleet.CauseInterfaces,
	types.ErrorCodeIpNotAvailable:               fleet.CauseAddresses,
	types.ErrorCodeInsufficientFreeAddresses:    fleet.CauseAddresses,
	types.ErrorCodeNodeCreationFailure:          fleet.CauseNodeCreation,
	types.ErrorCodePodEvictionFailure:           fleet.CauseEviction,
	types.ErrorCodeConfigurationConflict:        fleet.CauseAddonConflict,
	types.ErrorCodeInsufficientNumberOfReplicas: fleet.CauseAddonReplicas,
	types.ErrorCodeAdmissionRequestDenied:       fleet.CauseAddonAdmission,
	types.ErrorCodeUnsupportedAddonModification: fleet.CauseAddonModified,
	types.ErrorCodeK8sResourceNotFound:          fleet.CauseAddonModified,
	types.ErrorCodeAccessDenied:                 fleet.CauseEKSRole,
	types.ErrorCodeOperationNotPermitted:        fleet.CauseEKSRole,
	types.ErrorCodeClusterUnreachable:           fleet.CauseEKSUnreachable,
	types.ErrorCodeUnknown:                      fleet.CauseUpdateFailed,
}

// failure stops the upgrade at the step, ready for a retry.
func (u update) failure(step fleet.Step, e fleet.EKSCluster) fleet.Observation {
	args := []string{"eks", "describe-update", "--region", e.Scope.Region, "--name", e.Name, "--update-id", u.id}
	if flag := map[string]string{fleet.NodeGroupKind: "--nodegroup-name", addonKind: "--addon-name"}[step.Object.Kind]; flag != "" {
		args = append(args, flag, step.Object.Name)
	}
	template := fleet.Diagnosis{
		Cause: fleet.CauseUpdateFailed, Summary: fmt.Sprintf("its status is %s, and EKS gives no reason", u.status), Command: fleet.Command("aws", args...), Alarm: true,
	}
	var found []fleet.Diagnosis
	for _, detail := range u.errors[:min(len(u.errors), diagnose.Most)] {
		d := template
		d.Cause, d.Summary = cmp.Or(causes[detail.ErrorCode], d.Cause), display.Sanitize(string(detail.ErrorCode)+": "+aws.Text(detail.ErrorMessage))
		if len(detail.ResourceIds) > 0 {
			d.Evidence = []string{display.Sanitize("EKS names " + display.ListNames(detail.ResourceIds))}
		}
		found = append(found, d)
	}
	if len(found) == 0 {
		found = append(found, template)
	}
	return failed(step, found)
}

func failed(step fleet.Step, why []fleet.Diagnosis) fleet.Observation {
	retry := "starts"
	if step.Tool != "" {
		retry = "asks for"
	}
	seen := fleet.Drifted.Because("The update of %s failed: %s. Retry %s it again", step.Object, why[0].Summary, retry)
	seen.Diagnoses = why
	return seen
}
