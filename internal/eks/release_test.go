package eks

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"slipway/internal/aws"
	"slipway/internal/fleet"
	"slipway/internal/sandbox"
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

func TestClustersThatAskAtOnceShareOneReadOfSSM(t *testing.T) {
	box := testkit.Must(sandbox.Start(time.Hour))
	t.Cleanup(box.Close)
	driver := NewDriver(aws.NewAt(box.AWS().URL, aws.Config{Regions: []string{"eu-west-1"}, Attempts: 1}), DefaultPoll)
	name, _ := amiType("AL2023_x86_64_STANDARD").parameters("v1.33", "")

	got := make([]string, 20)
	var asking sync.WaitGroup
	for i := range got {
		a := testkit.Must(driver.api(t.Context(), fleet.Scope{}, fmt.Sprint("prod-", i)))
		asking.Go(func() { got[i] = a.recommendation(t.Context(), name, false).Value })
	}
	asking.Wait()

	for _, release := range got {
		testkit.WantEqual(t, release, box.AWS().RecommendedRelease("AL2023_x86_64_STANDARD", "1.33"))
	}
	testkit.WantEqual(t, len(box.AWS().CallTimes("ssm:")), 1)
}
