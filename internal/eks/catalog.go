package eks

import (
	"context"
	"slices"
	"strings"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"slipway/internal/aws"
)

const cacheTTL = 10 * time.Minute

// cached returns the cached result of load for this region and key, or else calls it.
func cached[T any](a api, key string, load func() (T, error)) (T, error) {
	key = a.Scope.String() + " " + key
	if known, ok := a.cache.Get(key); ok {
		return known.(T), nil
	}
	loaded, err := load()
	if err == nil {
		a.cache.Set(key, loaded, cacheTTL)
	}
	return loaded, err
}

// release is a Kubernetes minor that EKS offers or once offered.
type release struct {
	standardEnd, extendedEnd time.Time
	offered                  bool
}

// releases returns EKS's minors, with keys such as "v1.34".
func (a api) releases(ctx context.Context) (map[string]release, error) {
	return cached(a, "releases", func() (map[string]release, error) {
		releases := map[string]release{}
		pages := eks.NewDescribeClusterVersionsPaginator(a.EKS, &eks.DescribeClusterVersionsInput{IncludeAll: new(true)})
		err := aws.EachPage(ctx, pages, func(page *eks.DescribeClusterVersionsOutput) {
			for _, v := range page.ClusterVersions {
				releases["v"+aws.Text(v.ClusterVersion)] = release{
					sdk.ToTime(v.EndOfStandardSupportDate).UTC(), sdk.ToTime(v.EndOfExtendedSupportDate).UTC(), v.VersionStatus != types.VersionStatusUnsupported,
				}
			}
		})
		return releases, a.Explain(err, "read the versions of EKS")
	})
}

// offer is the versions of an add-on that support one minor of Kubernetes.
type offer struct {
	versions  []string // the oldest first
	byDefault string
	needs     map[string]needs // by version
}

// needs is what a version of an add-on requires.
type needs struct{ configuration, iam bool }

func (o offer) has(version string) bool { return slices.Contains(o.versions, version) }

func (a api) offer(ctx context.Context, addon, series string) (offer, error) {
	minor := strings.TrimPrefix(series, "v")
	return cached(a, addon+" "+minor, func() (o offer, err error) {
		o.needs = map[string]needs{}
		pages := eks.NewDescribeAddonVersionsPaginator(a.EKS, &eks.DescribeAddonVersionsInput{AddonName: &addon, KubernetesVersion: &minor})
		err = aws.EachPage(ctx, pages, func(page *eks.DescribeAddonVersionsOutput) {
			for _, info := range page.Addons {
				for _, v := range info.AddonVersions {
					o.add(v, minor)
				}
			}
		})
		slices.SortFunc(o.versions, compareAddons)
		return o, a.Explain(err, "read the versions of the add-on "+addon)
	})
}

func (o *offer) add(v types.AddonVersionInfo, minor string) {
	for _, c := range v.Compatibilities {
		if sdk.ToString(c.ClusterVersion) != minor {
			continue
		}
		o.versions = append(o.versions, aws.Text(v.AddonVersion))
		o.needs[aws.Text(v.AddonVersion)] = needs{v.RequiresConfiguration, v.RequiresIamPermissions}
		if c.DefaultVersion {
			o.byDefault = aws.Text(v.AddonVersion)
		}
	}
}
