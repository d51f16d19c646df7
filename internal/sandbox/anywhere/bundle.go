package anywhere

import (
	"cmp"
	"regexp"
	"strings"
)

// The bundle is the release of EKS Anywhere, which chooses every version but the minor.
const (
	bundleVersion = "v0.24.1"
	bundleEtcd    = "3.5.21"
	bundleCilium  = "cilium:v1.17.6"
)

var (
	bundlePatches = map[string]string{"1.31": "13", "1.32": "9", "1.33": "5", "1.34": "1"}

	leadingMinor = regexp.MustCompile(`\d+\.\d+`)
	specSuffix   = regexp.MustCompile(`-eks-\d+-\d+-\d+$`)
)

// SpecVersion spells v1.34.1 as EKS Anywhere does in Cluster API's objects: v1.34.1-eks-1-34-9.
func SpecVersion(version string) string {
	return version + "-eks-" + strings.ReplaceAll(minorOf(version), ".", "-") + "-9"
}

// KubeletVersion spells a SpecVersion as its kubelet does, and leaves any other as it is.
func KubeletVersion(version string) string {
	return specSuffix.ReplaceAllString(version, "-eks-036c24b")
}

func minorOf(version string) string { return leadingMinor.FindString(version) }

// version keeps an owner at its first version for as long as it stays at that minor.
func (in *installation) version(owner, minor string) string {
	if first := in.first[owner].version; minorOf(first) == minor {
		return first
	}
	return SpecVersion("v" + minor + "." + cmp.Or(bundlePatches[minor], "0"))
}
