package eks

import (
	"cmp"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"slipway/internal/aws"
	"slipway/internal/diagnose"
	"slipway/internal/display"
	"slipway/internal/eks/ekstypes"
	"slipway/internal/fleet"
)

// causes has every code of an update's errors. One that is added later counts as Unknown.
var causes = map[types.ErrorCode]fleet.Cause{
	types.ErrorCodeSubnetNotFound:               CauseNetwork,
	types.ErrorCodeSecurityGroupNotFound:        CauseNetwork,
	types.ErrorCodeVpcIdNotFound:                CauseNetwork,
	types.ErrorCodeEniLimitReached:              CauseInterfaces,
	types.ErrorCodeIpNotAvailable:               CauseAddresses,
	types.ErrorCodeInsufficientFreeAddresses:    CauseAddresses,
	types.ErrorCodeNodeCreationFailure:          CauseNodeCreation,
	types.ErrorCodePodEvictionFailure:           CauseEviction,
	types.ErrorCodeConfigurationConflict:        CauseAddonConflict,
	types.ErrorCodeInsufficientNumberOfReplicas: CauseAddonReplicas,
	types.ErrorCodeAdmissionRequestDenied:       CauseAddonAdmission,
	types.ErrorCodeUnsupportedAddonModification: CauseAddonModified,
	types.ErrorCodeK8sResourceNotFound:          CauseAddonModified,
	types.ErrorCodeAccessDenied:                 CauseEKSRole,
	types.ErrorCodeOperationNotPermitted:        CauseEKSRole,
	types.ErrorCodeClusterUnreachable:           CauseEKSUnreachable,
	types.ErrorCodeUnknown:                      CauseUpdateFailed,
}

// failure stops the upgrade at the step, ready for a retry.
func (u update) failure(step fleet.Step, e fleet.HostedCluster) fleet.Observation {
	args := []string{"eks", "describe-update", "--region", e.Scope.Region, "--name", e.Name, "--update-id", u.id}
	if flag := map[string]string{ekstypes.NodeGroupKind: "--nodegroup-name", addonKind: "--addon-name"}[step.Object.Kind]; flag != "" {
		args = append(args, flag, step.Object.Name)
	}
	template := fleet.Diagnosis{
		Cause: CauseUpdateFailed, Summary: fmt.Sprintf("its status is %s, and EKS gives no reason", u.status), Command: fleet.Command("aws", args...), Alarm: true,
	}
	var found []fleet.Diagnosis
	for _, detail := range u.errors[:min(len(u.errors), diagnose.Limit)] {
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
