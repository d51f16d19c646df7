package awssim

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"slipway/internal/sandbox/k8s"
)

// newestMinor maps Karpenter's alias of each simulated AMI release to the newest minor that it was built for.
var newestMinor = map[string]int{
	"al2@latest": lastAL2, "al2@v20250212": lastAL2,
	"al2023@latest": 35, "al2023@v20250212": 32, "al2023@v20250610": 33, "al2023@v20251007": 34,
	"bottlerocket@latest": 35, "bottlerocket@v1.32.0": 32, "bottlerocket@v1.40.0": 33, "bottlerocket@v1.48.0": 34,
	"windows2022@latest": 35,
}

func hasAMI(alias, minor string) bool { return minorOf(minor) <= newestMinor[alias] }

// amiParameters matches the public SSM parameters of each family's x86 AMI. Each pattern captures the minor, and the release if it is pinned.
var amiParameters = map[string]*regexp.Regexp{
	"al2":          regexp.MustCompile(`^/aws/service/eks/optimized-ami/(1\.\d+)/amazon-linux-2/(?:recommended|amazon-eks-node-1\.\d+-v(\d+))/image_id$`),
	"al2023":       regexp.MustCompile(`^/aws/service/eks/optimized-ami/(1\.\d+)/amazon-linux-2023/x86_64/standard/(?:recommended|amazon-eks-node-al2023-x86_64-standard-1\.\d+-v(\d+))/image_id$`),
	"bottlerocket": regexp.MustCompile(`^/aws/service/bottlerocket/aws-k8s-(1\.\d+)/x86_64/(?:latest|([\d.]+))/image_id$`),
	"windows2022":  regexp.MustCompile(`^/aws/service/ami-windows-latest/Windows_Server-2022-English-Core-EKS_Optimized-(1\.\d+)()/image_id$`),
}

func parameterReply(name, value string, modified time.Time) reply {
	type parameter struct {
		Name, Type, Value string
		LastModifiedDate  float64
	}
	return jsonReply(map[string]parameter{"Parameter": {name, "String", value, epochSeconds(modified)}})
}

func getParameter(r awsRequest) reply {
	name := r.input.Name
	if value, modified := r.region.aws.releaseParameter(name); value != "" {
		return parameterReply(name, value, modified)
	}
	for family, pattern := range amiParameters {
		match := pattern.FindStringSubmatch(name)
		if match == nil {
			continue
		}
		alias := family + "@latest"
		if match[2] != "" {
			alias = family + "@v" + match[2]
		}
		if hasAMI(alias, match[1]) {
			id := fmt.Sprintf("ami-0%.16s", strings.ReplaceAll(string(k8s.Key{Name: name}.UID()), "-", ""))
			return parameterReply(name, id, r.region.aws.firstRelease)
		}
	}
	return jsonError(badRequest("ParameterNotFound"), "")
}
