package eks

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// firstWindows2025 is the first minor for which Karpenter supports that family.
const firstWindows2025 = 35

// alias is how an EC2NodeClass names one of Amazon's AMIs, as in "al2023@v20250610" or "bottlerocket@latest".
// Karpenter resolves it again for each minor of the control plane.
type alias string

// unsupported says why Karpenter rejects the alias for a version without reading SSM, or returns "".
func (a alias) unsupported(version string) string {
	switch family, _, _ := strings.Cut(string(a), "@"); {
	case family == "al2" && minorOf(version) > lastAL2:
		return fmt.Sprintf("Amazon Linux 2 ends at v1.%d", lastAL2)
	case family == "windows2025" && minorOf(version) < firstWindows2025:
		return fmt.Sprintf("Windows Server 2025 begins at v1.%d", firstWindows2025)
	}
	return ""
}

// parameters returns the SSM parameters that Karpenter reads for a version, or none for a family that Slipway does not know.
func (a alias) parameters(version string) (names []string) {
	family, release, _ := strings.Cut(string(a), "@")
	minor := fmt.Sprint("1.", minorOf(version))
	amazonLinux := func(folder, image string) {
		if image += "-" + minor + "-" + release; release == "latest" {
			image = "recommended"
		}
		names = append(names, "/aws/service/eks/optimized-ami/"+minor+"/"+folder+"/"+image+"/image_id")
	}
	switch family {
	case "al2":
		for _, variant := range []string{"", "-arm64", "-gpu"} {
			amazonLinux("amazon-linux-2"+variant, "amazon-eks"+variant+"-node")
		}
	case "al2023":
		for _, variant := range []string{"x86_64/standard", "arm64/standard", "x86_64/nvidia", "arm64/nvidia", "x86_64/neuron"} {
			amazonLinux("amazon-linux-2023/"+variant, "amazon-eks-node-al2023-"+strings.ReplaceAll(variant, "/", "-"))
		}
	case "bottlerocket":
		for _, variant := range []string{"/x86_64", "/arm64", "-nvidia/x86_64", "-nvidia/arm64"} {
			names = append(names, "/aws/service/bottlerocket/aws-k8s-"+minor+variant+"/"+strings.TrimLeft(release, "v")+"/image_id")
		}
	case "windows2019", "windows2022", "windows2025":
		names = []string{"/aws/service/ami-windows-latest/Windows_Server-" + strings.TrimPrefix(family, "windows") + "-English-Core-EKS_Optimized-" + minor + "/image_id"}
	}
	return names
}

var errUnknownFamily = errors.New("it does not know their family")

// amiFinder reads each SSM parameter once. It stops after a failure, since each attempt may take long.
type amiFinder struct {
	api     api
	version string
	exists  map[string]bool
	failure error
}

// whyNoAMI says why an alias has no AMI for the version, or returns "". As in Karpenter, an AMI of any variant is enough.
func (f *amiFinder) whyNoAMI(ctx context.Context, a alias) (why string, err error) {
	if why := a.unsupported(f.version); why != "" {
		return why, nil
	}
	names := a.parameters(f.version)
	if len(names) == 0 {
		return "", errUnknownFamily
	}
	for _, name := range names {
		if _, asked := f.exists[name]; !asked && f.failure == nil {
			f.exists[name], f.failure = f.api.HasParameter(ctx, name)
		}
		if f.exists[name] {
			return "", nil
		} else if f.failure != nil {
			return "", f.failure
		}
	}
	return "SSM has no " + names[0] + ", nor another variant", nil
}
