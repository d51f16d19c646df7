package eks

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"slipway/internal/testkit"
)

func TestEachLinuxAMITypeHasItsOwnParameter(t *testing.T) {
	seen := map[string]bool{}
	for _, each := range types.AMITypesCustom.Values() {
		name, _ := amiType(each).parameters("v1.32", "")
		if linux := each != types.AMITypesCustom && !strings.HasPrefix(string(each), "WINDOWS"); linux != (name != "") || seen[name] && linux {
			t.Errorf("%s has %q", each, name)
		}
		seen[name] = true
	}
	for each, want := range map[amiType]string{
		"AL2_x86_64_GPU":                  "eks/optimized-ami/1.32/amazon-linux-2-gpu/recommended/release_version",
		"AL2023_x86_64_NEURON":            "eks/optimized-ami/1.32/amazon-linux-2023/x86_64/neuron/recommended/release_version",
		"BOTTLEROCKET_ARM_64_NVIDIA_FIPS": "bottlerocket/aws-k8s-1.32-nvidia-fips/arm64/latest/image_version",
	} {
		name, _ := each.parameters("v1.32", "")
		testkit.WantEqual(t, name, "/aws/service/"+want)
	}
	_, name := amiType("AL2023_ARM_64_STANDARD").parameters("v1.32", "1.32.3-20250610")
	testkit.WantEqual(t, name, alias("al2023@v20250610").parameters("v1.32")[1])
}
