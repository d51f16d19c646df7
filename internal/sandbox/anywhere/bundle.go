package anywhere

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/sandbox/k8s"
	"slipway/internal/sandbox/sim"
)

// The bundle is a release of EKS Anywhere. It fixes every version except the Kubernetes minor.
const (
	bundleVersion = "v0.24.1"
	bundleNumber  = 112
	bundleEtcd    = "3.5.21"
	bundleCilium  = "cilium:v1.17.6"
)

var (
	bundlePatches = map[string]string{"1.31": "13", "1.32": "9", "1.33": "5", "1.34": "1"}

	leadingMinor = regexp.MustCompile(`\d+\.\d+`)
	specSuffix   = regexp.MustCompile(`-eks-\d+-\d+-\d+$`)
)

// The objects in SystemNamespace that describe the bundle.
const (
	ReleaseName = "eksa-v0-24-1"
	BundlesName = "bundles-112"
)

type bundlesSpec struct {
	Number   int              `json:"number"`
	Versions []versionsBundle `json:"versionsBundles"`
}

type versionsBundle struct {
	Minor       string `json:"kubeVersion"`
	StandardEnd string `json:"endOfStandardSupport"`
}

func (s *Simulator) system(kind string) resource {
	return newResource(s.cfg.Management, k8s.GroupAnywhere, "v1alpha1", kind, SystemNamespace)
}

// installBundle creates the release's objects unless they exist. Standard support of each minor always ends a year from now.
func (s *Simulator) installBundle(ctx context.Context) error {
	bundles := bundlesSpec{Number: bundleNumber}
	for minor := 28; minor <= 34; minor++ {
		bundles.Versions = append(bundles.Versions, versionsBundle{fmt.Sprint("1.", minor), time.Now().AddDate(1, 0, 0).Format(time.DateOnly)})
	}
	release := fmt.Sprintf(`{"version":%q,"bundlesRef":{"apiVersion":"%s/v1alpha1","name":%q,"namespace":%q}}`, bundleVersion, k8s.GroupAnywhere, BundlesName, SystemNamespace)
	_, err := s.system("Bundles").create(ctx, metav1.ObjectMeta{Name: BundlesName}, string(sim.Encode(bundles)))
	if err == nil || apierrors.IsAlreadyExists(err) {
		_, err = s.system("EKSARelease").create(ctx, metav1.ObjectMeta{Name: ReleaseName}, release)
	}
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// unsupportedMinor names a minor of the cluster that the bundle lacks, or returns "". The webhook does not check this.
func (s *Simulator) unsupportedMinor(ctx context.Context, c *cluster) (string, error) {
	bundles, err := decode[struct{ Spec bundlesSpec }](s.system("Bundles").client.Get(ctx, BundlesName, metav1.GetOptions{}))
	if err != nil {
		return "", err
	}
	for _, g := range c.groups() {
		if !slices.ContainsFunc(bundles.Spec.Versions, func(v versionsBundle) bool { return v.Minor == c.minor(g) }) {
			return fmt.Sprintf("kubernetes version %s is not supported by bundles manifest %d", c.minor(g), bundles.Spec.Number), nil
		}
	}
	return "", nil
}

// SpecVersion formats v1.34.1 as EKS Anywhere does in Cluster API's objects: v1.34.1-eks-1-34-9.
func SpecVersion(version string) string {
	return version + "-eks-" + strings.ReplaceAll(minorOf(version), ".", "-") + "-9"
}

// KubeletVersion converts a SpecVersion to the form that the kubelet reports. Any other version is returned unchanged.
func KubeletVersion(version string) string {
	return specSuffix.ReplaceAllString(version, "-eks-036c24b")
}

func minorOf(version string) string { return leadingMinor.FindString(version) }

// version returns the full version for a minor. A group keeps its original patch version until its minor changes.
func (in *installation) version(owner, minor string) string {
	if first := in.first[owner].version; minorOf(first) == minor {
		return first
	}
	return SpecVersion("v" + minor + "." + cmp.Or(bundlePatches[minor], "0"))
}
