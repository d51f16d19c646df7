package awssim

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"slipway/internal/sandbox/sim"
)

const defaultAMIType = "AL2023_x86_64_STANDARD"

// ssmFolders has each AMI type's folder among the public SSM parameters. Windows has no release there.
var ssmFolders = map[string]string{
	"AL2_x86_64":                 "eks/optimized-ami/%s/amazon-linux-2",
	"AL2_x86_64_GPU":             "eks/optimized-ami/%s/amazon-linux-2-gpu",
	"AL2_ARM_64":                 "eks/optimized-ami/%s/amazon-linux-2-arm64",
	defaultAMIType:               "eks/optimized-ami/%s/amazon-linux-2023/x86_64/standard",
	"AL2023_ARM_64_STANDARD":     "eks/optimized-ami/%s/amazon-linux-2023/arm64/standard",
	"AL2023_x86_64_NVIDIA":       "eks/optimized-ami/%s/amazon-linux-2023/x86_64/nvidia",
	"AL2023_ARM_64_NVIDIA":       "eks/optimized-ami/%s/amazon-linux-2023/arm64/nvidia",
	"AL2023_x86_64_NEURON":       "eks/optimized-ami/%s/amazon-linux-2023/x86_64/neuron",
	"BOTTLEROCKET_x86_64":        "bottlerocket/aws-k8s-%s/x86_64",
	"BOTTLEROCKET_ARM_64":        "bottlerocket/aws-k8s-%s/arm64",
	"BOTTLEROCKET_x86_64_NVIDIA": "bottlerocket/aws-k8s-%s-nvidia/x86_64",
	"BOTTLEROCKET_ARM_64_NVIDIA": "bottlerocket/aws-k8s-%s-nvidia/arm64",
	"BOTTLEROCKET_x86_64_FIPS":   "bottlerocket/aws-k8s-%s-fips/x86_64",
	"BOTTLEROCKET_ARM_64_FIPS":   "bottlerocket/aws-k8s-%s-fips/arm64",
}

// amiRelease is one release of one of Amazon's AMIs.
type amiRelease struct {
	amiType, minor string
	serial         int // how many came before it
	published      time.Time
}

func (r amiRelease) family() string {
	family, _, _ := strings.Cut(r.amiType, "_")
	return family
}

// version is the release as a node group's releaseVersion names it.
func (r amiRelease) version() string {
	switch r.family() {
	case "BOTTLEROCKET":
		return fmt.Sprintf("1.%d.0-%.4x", 50+r.serial, sha256.Sum256(fmt.Append(nil, r.serial)))
	case "WINDOWS":
		return r.minor + r.published.Format("-2006.01.02")
	}
	return fmt.Sprintf("%s.%d-%s", r.minor, eksPatches[r.minor], r.published.Format("20060102"))
}

func (r amiRelease) image() nodeImage {
	image := nodeImage{
		id:      fmt.Sprintf("ami-0%.8x", sha256.Sum256([]byte(r.amiType+r.minor+r.version()))),
		kubelet: r.minor, os: "Amazon Linux 2023", arch: "amd64", serial: r.serial,
	}
	switch r.family() {
	case "AL2":
		image.os = "Amazon Linux 2"
	case "BOTTLEROCKET":
		image.os = fmt.Sprintf("Bottlerocket OS 1.%d.0 (aws-k8s-%s)", 50+r.serial, r.minor)
	case "WINDOWS":
		image.os = "Windows Server Datacenter"
	}
	if strings.Contains(r.amiType, "_ARM_64") {
		image.arch = "arm64"
	}
	return image
}

// parameters returns the names of the SSM parameters that hold the recommended release, and this release's AMI.
func (r amiRelease) parameters() (recommended, imageID string) {
	folder := "/aws/service/" + fmt.Sprintf(ssmFolders[r.amiType], r.minor)
	number, date, _ := strings.Cut(r.version(), "-")
	_, variant, _ := strings.Cut(folder, "/amazon-linux-2")
	name := "amazon-eks" + variant + "-node"
	switch r.family() {
	case "BOTTLEROCKET":
		return folder + "/latest/image_version", folder + "/" + number + "/image_id"
	case "AL2023":
		name = "amazon-eks-node-al2" + strings.ReplaceAll(variant, "/", "-")
	}
	return folder + "/recommended/release_version", folder + "/" + name + "-" + r.minor + "-v" + date + "/image_id"
}

// releases returns those of an AMI type for a minor, oldest first. The last is the recommended one.
func (a *AWS) releases(amiType, minor string) (all []amiRelease) {
	for i, published := range append([]time.Time{a.firstRelease}, a.published[minor]...) {
		all = append(all, amiRelease{amiType, minor, i, published})
	}
	return all
}

// release finds a release by its version, or the recommended one if that is empty.
func (a *AWS) release(amiType, minor, version string) (amiRelease, error) {
	all := a.releases(amiType, minor)
	found := sim.Filter(all, func(r amiRelease) bool { return version == "" || r.version() == version })
	if len(found) == 0 {
		return amiRelease{}, eksInvalid("Requested release version %s is not valid for kubernetes version %s.", version, minor)
	}
	return found[len(found)-1], nil
}

// PublishRelease has Amazon recommend a new release of every AMI type for a minor, such as "1.33", and returns that of AL2023.
// It is dated age ago, but at least a day after the one before. The first release is 90 days old. No group moves by itself.
func (a *AWS) PublishRelease(minor string, age time.Duration) string {
	a.locked(func() {
		at := time.Now().UTC().Add(-age).Truncate(time.Second)
		if earliest := sim.Must(a.release(defaultAMIType, minor, "")).published.AddDate(0, 0, 1); at.Before(earliest) {
			at = earliest
		}
		a.published[minor] = append(a.published[minor], at)
	})
	return a.RecommendedRelease(defaultAMIType, minor)
}

// RecommendedRelease returns the latest release of an AMI type for a minor.
func (a *AWS) RecommendedRelease(amiType, minor string) (version string) {
	a.locked(func() { version = sim.Must(a.release(amiType, minor, "")).version() })
	return version
}

// releaseParameter returns the value and the date of an SSM parameter about a release, or "" if the name is of none.
func (a *AWS) releaseParameter(name string) (value string, modified time.Time) {
	for _, v := range a.eksVersions {
		if !strings.Contains(name, v.Version) {
			continue
		}
		for amiType := range ssmFolders {
			for _, r := range a.releases(amiType, v.Version) {
				switch recommended, imageID := r.parameters(); {
				case r.family() == "AL2" && minorOf(r.minor) > lastAL2:
				case name == recommended:
					value, modified = r.version(), r.published
				case name == imageID:
					value, modified = r.image().id, r.published
				}
			}
		}
	}
	return value, modified
}
