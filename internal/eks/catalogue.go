package eks

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"slipway/internal/aws"
	"slipway/internal/fleet"
)

const catalogueLife = 10 * time.Minute

// remembered returns what load returned for this region and key a short while ago, or else calls it.
func remembered[T any](a api, key string, load func() (T, error)) (T, error) {
	key = a.Scope.String() + " " + key
	if known, ok := a.catalogues.Get(key); ok {
		return known.(T), nil
	}
	loaded, err := load()
	if err == nil {
		a.catalogues.Set(key, loaded, catalogueLife)
	}
	return loaded, err
}

// release is a minor that EKS has, or once had.
type release struct {
	standardEnd, extendedEnd time.Time
	offered                  bool
}

// releases are keyed as in "v1.34".
func (a api) releases(ctx context.Context) (map[string]release, error) {
	return remembered(a, "releases", func() (map[string]release, error) {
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
}

func (a api) offer(ctx context.Context, addon, series string) (offer, error) {
	minor := strings.TrimPrefix(series, "v")
	return remembered(a, addon+" "+minor, func() (o offer, err error) {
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
		if c.DefaultVersion {
			o.byDefault = aws.Text(v.AddonVersion)
		}
	}
}

// compareAddons orders versions such as v1.19.2-eksbuild.10, the build by its number.
func compareAddons(a, b string) int {
	v, _ := fleet.ParseVersion(a)
	w, _ := fleet.ParseVersion(b)
	return cmp.Or(v.Compare(w), fleet.CompareBuilds(v.Suffix, w.Suffix))
}

const vpcCNI = "vpc-cni"

// path returns the versions that an add-on is to pass through, or why no path ends on one that is offered.
// It ends on EKS's default, or else stays where it is, or else moves as little as it must.
func (o offer) path(x addon) (path []string, whyNot string) {
	if _, err := fleet.ParseVersion(x.version); err != nil && !slices.Contains(o.versions, x.version) {
		return nil, "its version " + x.version + " cannot be compared with those on offer"
	} else if err != nil {
		return nil, ""
	}
	newer := slices.DeleteFunc(slices.Clone(o.versions), func(v string) bool { return compareAddons(v, x.version) <= 0 })
	supported := slices.Contains(o.versions, x.version)
	goal := o.byDefault
	switch {
	case slices.Contains(newer, goal):
	case supported:
		return nil, ""
	case len(newer) == 0:
		return nil, "EKS offers no version from " + x.version + " on"
	default:
		goal = newer[0]
	}

	for minor := minorOf(x.version) + 1; x.name == vpcCNI && minor < minorOf(goal); minor++ {
		builds := slices.DeleteFunc(slices.Clone(newer), func(v string) bool { return minorOf(v) != minor })
		if len(builds) == 0 && supported {
			return path, ""
		} else if len(builds) == 0 {
			return nil, "it moves one minor at a time, and EKS does not offer each of those between " + x.version + " and " + goal
		}
		path = append(path, builds[len(builds)-1])
	}
	return append(path, goal), ""
}
