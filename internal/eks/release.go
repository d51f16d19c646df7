package eks

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"slipway/internal/aws"
	"slipway/internal/eks/ekstypes"
	"slipway/internal/fault"
)

// amiType is EKS's name for a line of Amazon's AMIs, as in AL2023_ARM_64_NVIDIA.
type amiType string

var amiTypeParts = regexp.MustCompile(`^(AL2|AL2023|BOTTLEROCKET|WINDOWS)_(?:\w+_)?(x86_64|ARM_64)(\w*)$`)

// parts returns "AL2023", "arm64" and "-nvidia" for the example above, or nothing for a type that Slipway does not know.
func (t amiType) parts() (family, arch, variant string) {
	match := amiTypeParts.FindStringSubmatch(string(t))
	if match == nil {
		return "", "", ""
	}
	return match[1], strings.Replace(match[2], "ARM_64", "arm64", 1), strings.ToLower(strings.ReplaceAll(match[3], "_", "-"))
}

// kubernetesArch spells one of EC2's architectures as a Node does.
func kubernetesArch(arch string) string {
	return map[string]string{"x86_64": "amd64", "arm64": "arm64"}[arch]
}

// parameters returns the public SSM parameters that hold the recommended release for a minor, and the AMI of one release.
// Both are empty if SSM has none for the type.
func (t amiType) parameters(series, release string) (recommended, imageID string) {
	family, arch, variant := t.parts()
	minor := strings.TrimPrefix(series, "v")
	number, date, _ := strings.Cut(release, "-")
	var folder, image string
	switch family {
	case "BOTTLEROCKET":
		folder = "/aws/service/bottlerocket/aws-k8s-" + minor + variant + "/" + arch
		return folder + "/latest/image_version", folder + "/" + number + "/image_id"
	case "AL2023":
		folder, image = "amazon-linux-2023/"+arch+"/"+strings.TrimPrefix(variant, "-"), "amazon-eks-node-al2023-"+arch+variant
	case "AL2":
		if arch == "arm64" {
			variant = "-arm64"
		}
		folder, image = "amazon-linux-2"+variant, "amazon-eks"+variant+"-node"
	default:
		return "", ""
	}
	folder = "/aws/service/eks/optimized-ami/" + minor + "/" + folder
	return folder + "/recommended/release_version", folder + "/" + image + "-" + minor + "-v" + date + "/image_id"
}

// ssmTimeout limits the reads of SSM that go with a read of EKS, since a network may reach only EKS.
const ssmTimeout = 5 * time.Second

// recommendationTTL is well below the time between two reads of a healthy cluster.
const recommendationTTL = 5 * time.Minute

// recommendation is one read of an SSM parameter, which a region's clusters share, even if it failed.
// It serves each cluster once: a cluster is read again to learn what has changed, whatever a clock says.
type recommendation struct {
	aws.Parameter
	problem string
	served  sync.Map // by the cluster's name
}

// recommend sets the recommended release of each stock group, or why it has none. Refresh bypasses the cache.
func (a api) recommend(ctx context.Context, groups []ekstypes.NodeGroup, refresh bool) {
	bounded, cancel := context.WithTimeout(ctx, ssmTimeout)
	defer cancel()
	read := map[string]*recommendation{}
	for i := range groups {
		g := &groups[i]
		name, _ := amiType(g.AMIType).parameters(g.Version, "")
		switch {
		case g.Custom():
			g.ReleaseProblem = "AWS recommends no release for a custom AMI"
		case name == "":
			g.ReleaseProblem = "SSM has no recommended release for " + g.AMIType
		case g.Release == "":
			g.ReleaseProblem = "EKS does not say which release it runs"
		default:
			if read[name] == nil {
				read[name] = a.recommendation(bounded, name, refresh)
			}
			g.Recommended, g.RecommendedAt, g.ReleaseProblem = read[name].Value, read[name].Modified, read[name].problem
		}
	}
}

func (a api) recommendation(ctx context.Context, name string, refresh bool) *recommendation {
	key := a.Scope.String() + " " + name
	// Clusters that ask at once wait for the first one's read, which ssmTimeout ends.
	lock, _ := a.ssmLocks.LoadOrStore(key, new(sync.Mutex))
	lock.(*sync.Mutex).Lock()
	defer lock.(*sync.Mutex).Unlock()
	if known, ok := a.cache.Get(key); ok && !refresh {
		r := known.(*recommendation)
		if _, again := r.served.LoadOrStore(a.name, true); !again {
			return r
		}
	}
	parameter, err := a.Parameter(ctx, name)
	r := &recommendation{Parameter: parameter}
	if err != nil {
		r.problem = fault.MessageOf(err)
	} else if parameter.Value == "" {
		r.problem = fmt.Sprintf("SSM has no parameter %s in %s", name, a.Scope.Region)
	}
	r.served.Store(a.name, true)
	if !errors.Is(ctx.Err(), context.Canceled) { // that says nothing of SSM
		a.cache.Set(key, r, recommendationTTL)
	}
	return r
}

// releaseAMI returns the ID of a release's AMI, or "" if SSM has none. A release never changes, so its AMI is cached.
func (a api) releaseAMI(ctx context.Context, g group, release string) (string, error) {
	_, name := amiType(g.AMIType).parameters(g.Version, release)
	if name == "" {
		return "", fault.Errorf(fault.Refused, "SSM has no releases of %s", g.AMIType)
	}
	key := a.Scope.String() + " " + name
	if id, ok := a.cache.Get(key); ok {
		return id.(string), nil
	}
	ctx, cancel := context.WithTimeout(ctx, ssmTimeout)
	defer cancel()
	parameter, err := a.Parameter(ctx, name)
	if parameter.Value != "" { // one that is missing may be published at any time
		a.cache.Set(key, parameter.Value, cacheTTL)
	}
	return parameter.Value, err
}

// releaseFormats has the form of each family's releases. A pattern captures the minor of Kubernetes, which Bottlerocket's do not name.
var releaseFormats = map[string]struct {
	pattern *regexp.Regexp
	example string
}{
	"AL2":          {amazonLinuxRelease, "1.32.9-20251103"},
	"AL2023":       {amazonLinuxRelease, "1.34.1-20251103"},
	"BOTTLEROCKET": {regexp.MustCompile(`^()\d+\.\d+\.\d+-[0-9a-f]{8}$`), "1.50.0-80378023"},
	"WINDOWS":      {regexp.MustCompile(`^(1\.\d+)-\d{4}\.\d\d\.\d\d$`), "1.34-2025.10.18"},
}

var amazonLinuxRelease = regexp.MustCompile(`^(1\.\d+)\.\d+-\d{8}$`)

// checkRelease refuses a release whose form shows that it is not for the group's AMI type and for a minor.
func (g group) checkRelease(release, series string) error {
	family, _, _ := amiType(g.AMIType).parts()
	format, known := releaseFormats[family]
	if !known {
		return nil
	}
	switch match := format.pattern.FindStringSubmatch(release); {
	case match == nil:
		return fault.Errorf(fault.Invalid, "%s is no release of %s, which %s runs: those look like %s", release, g.AMIType, g.ref, format.example)
	case match[1] != "" && "v"+match[1] != series:
		return fault.Errorf(fault.Invalid, "the release %s is for v%s, and %s needs one for %s", release, match[1], g.ref, series)
	}
	return nil
}
