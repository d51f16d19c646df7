package eks

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"k8s.io/apimachinery/pkg/util/cache"

	"slipway/internal/aws"
	"slipway/internal/display"
	"slipway/internal/eks/ekstypes"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// api makes the AWS calls for one cluster. Every error is a fault.Error.
type api struct {
	aws.Region
	name     string
	cache    *cache.Expiring
	ssmLocks *sync.Map
}

func (d *Driver) api(ctx context.Context, scope fleet.Scope, cluster string) (api, error) {
	region, err := d.cloud.Region(ctx, scope)
	return api{region, cluster, d.cache, &d.ssmLocks}, err
}

// resource is what a control plane, a node group and an add-on have in common.
type resource struct {
	ref     fleet.Ref
	fields  map[string]string // the fields that a plan can change
	status  string
	created time.Time
	issues  []string
	tags    map[string]string // nil for the control plane, whose tags apply to the whole cluster
}

type cluster struct {
	ekstypes.Cluster
	ca      string
	subnets []string
}

// resource uses the endpoint as the UID, since a recreated cluster keeps its ARN.
func (c cluster) resource() resource {
	return resource{ref: ref(clusterKind, c.Name, c.Endpoint), fields: map[string]string{versionField: c.Version}, status: c.Status}
}

func (a api) cluster(ctx context.Context) (cluster, error) {
	out, err := a.EKS.DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &a.name})
	if err != nil {
		return cluster{}, a.Explain(err, "describe the EKS cluster "+a.name)
	}
	found := orZero(out.Cluster)
	return cluster{aws.EKSClusterOf(a.Scope, &found), sdk.ToString(orZero(found.CertificateAuthority).Data), orZero(found.ResourcesVpcConfig).SubnetIds}, nil
}

type group struct {
	ekstypes.NodeGroup
	resource
	templateID string
	ami        ami // set only for a custom AMI at size zero, where no Node shows the kubelet version
}

func (a api) group(ctx context.Context, name string) (group, error) {
	out, err := a.EKS.DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{ClusterName: &a.name, NodegroupName: &name})
	if err != nil {
		return group{}, a.Explain(err, "describe the node group "+display.Sanitize(name)+" of "+a.name)
	}
	found := orZero(out.Nodegroup)
	template := orZero(found.LaunchTemplate)
	g := group{templateID: sdk.ToString(template.Id), NodeGroup: ekstypes.NodeGroup{
		Name: display.Sanitize(name), Version: "v" + aws.Text(found.Version), AMIType: display.Sanitize(string(found.AmiType)),
		Size:           int(sdk.ToInt32(orZero(found.ScalingConfig).DesiredSize)),
		LaunchTemplate: cmp.Or(aws.Text(template.Name), aws.Text(template.Id)), LaunchTemplateVersion: aws.Text(template.Version),
		Release: aws.Text(found.ReleaseVersion),
	}}
	_, arch, _ := amiType(g.AMIType).parts()
	g.Arch = kubernetesArch(arch)
	g.resource = resource{
		ref:    ref(ekstypes.NodeGroupKind, g.Name, aws.Text(found.NodegroupArn)),
		fields: map[string]string{versionField: g.Version, templateField: g.LaunchTemplateVersion, releaseField: g.Release},
		status: display.Sanitize(string(found.Status)), created: sdk.ToTime(found.CreatedAt), tags: found.Tags,
	}
	for _, issue := range orZero(found.Health).Issues {
		g.issues = append(g.issues, display.Sanitize(string(issue.Code)+": "+sdk.ToString(issue.Message)))
	}
	if g.Custom() && g.Size == 0 {
		g.ami, err = a.amiIfReadable(ctx, g, g.LaunchTemplateVersion)
	}
	return g, err
}

func (a api) groups(ctx context.Context) ([]group, error) {
	var names []string
	pages := eks.NewListNodegroupsPaginator(a.EKS, &eks.ListNodegroupsInput{ClusterName: &a.name})
	if err := aws.EachPage(ctx, pages, func(page *eks.ListNodegroupsOutput) { names = append(names, page.Nodegroups...) }); err != nil {
		return nil, a.Explain(err, "list the node groups of "+a.name)
	}
	return describeEach(ctx, names, a.group)
}

type addon struct {
	resource
	name, version string
	namespace     string
	role          *string
	podIdentity   bool
	configuration *string // may hold a credential, so it is only ever sent back to EKS
}

func (a api) addon(ctx context.Context, name string) (addon, error) {
	out, err := a.EKS.DescribeAddon(ctx, &eks.DescribeAddonInput{ClusterName: &a.name, AddonName: &name})
	if err != nil {
		return addon{}, a.Explain(err, "describe the add-on "+display.Sanitize(name)+" of "+a.name)
	}
	found := orZero(out.Addon)
	x := addon{name: display.Sanitize(name), version: aws.Text(found.AddonVersion), role: found.ServiceAccountRoleArn, configuration: found.ConfigurationValues}
	x.namespace, x.podIdentity = cmp.Or(aws.Text(orZero(found.NamespaceConfig).Namespace), "kube-system"), len(found.PodIdentityAssociations) > 0
	x.resource = resource{
		ref: ref(addonKind, x.name, aws.Text(found.AddonArn)), fields: map[string]string{addonField: x.version},
		status: display.Sanitize(string(found.Status)), created: sdk.ToTime(found.CreatedAt), tags: found.Tags,
	}
	if sdk.ToString(x.role) == "" { // EKS would treat an empty ARN as a role of another account
		x.role = nil
	}
	for _, issue := range orZero(found.Health).Issues {
		x.issues = append(x.issues, display.Sanitize(string(issue.Code)+": "+sdk.ToString(issue.Message)))
	}
	return x, nil
}

func (a api) addons(ctx context.Context) ([]addon, error) {
	names, err := a.addonNames(ctx)
	if err != nil {
		return nil, err
	}
	return describeEach(ctx, names, a.addon)
}

func (a api) addonNames(ctx context.Context) (names []string, err error) {
	pages := eks.NewListAddonsPaginator(a.EKS, &eks.ListAddonsInput{ClusterName: &a.name})
	err = aws.EachPage(ctx, pages, func(page *eks.ListAddonsOutput) { names = append(names, page.Addons...) })
	slices.Sort(names)
	return names, a.Explain(err, "list the add-ons of "+a.name)
}

// describeEach describes resources in name order, and skips those that were deleted after they were listed.
func describeEach[T any](ctx context.Context, names []string, describe func(context.Context, string) (T, error)) (all []T, err error) {
	for _, name := range slices.Sorted(slices.Values(names)) {
		switch each, err := describe(ctx, name); {
		case err == nil:
			all = append(all, each)
		case fault.CodeOf(err) != fault.NotFound:
			return nil, err
		}
	}
	return all, nil
}

// orZero dereferences a field of a response, which the SDK may leave nil.
func orZero[T any](part *T) T { return *cmp.Or(part, new(T)) }
