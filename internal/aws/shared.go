package aws

import (
	"context"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	tagging "github.com/aws/aws-sdk-go-v2/service/resourcegroupstaggingapi"
	"github.com/aws/aws-sdk-go-v2/service/resourcegroupstaggingapi/schemas"
	"github.com/aws/aws-sdk-go-v2/service/resourcegroupstaggingapi/types"
	"github.com/aws/smithy-go/transport/http/protocol/awsjson"

	"slipway/internal/vpc"
)

// The tags by which provisioners find the databases and buckets that a VPC's installations share.
const (
	tagVPC          = "VpcID"
	tagDatabaseType = "DatabaseType"
	tagEngine       = "MattermostCloudInstallationDatabase"

	behindPgBouncer = "multitenant-rds-dbproxy"
)

// taggingPage is the largest page that the tagging API gives.
const taggingPage int32 = 100

// resource is something that is tagged as belonging to a VPC.
type resource struct {
	name, arn string
	tags      vpc.Tags
}

func (s *survey) readDatabases(ctx context.Context) error {
	filters := []types.TagFilter{
		tagged(tagDatabaseType, "multitenant-rds", behindPgBouncer, "multitenant-rds-perseus"),
		tagged(tagEngine, "PostgreSQL/Aurora", "MySQL/Aurora"),
		tagged("Purpose", "provisioning"), tagged("Owner", "cloud-team"), tagged("Terraform", "true"),
		tagged("Counter"), tagged("MultitenantDatabaseID"),
	}
	err := s.eachResource(ctx, "rds:cluster", filters, func(v *vpc.VPC, r resource) {
		kind := r.tags[tagDatabaseType]
		v.Databases = append(v.Databases, vpc.Database{ID: r.name, ARN: r.arn, Engine: r.tags[tagEngine], Type: kind, PgBouncer: kind == behindPgBouncer})
	})
	return s.explain(err, s.inVPC("look up the RDS clusters"))
}

func (s *survey) readBuckets(ctx context.Context) error {
	err := s.eachResource(ctx, "s3", []types.TagFilter{tagged("Filestore", "Multitenant")}, func(v *vpc.VPC, r resource) {
		v.Buckets = append(v.Buckets, vpc.Bucket{Name: r.name, ARN: r.arn})
	})
	return s.explain(err, s.inVPC("look up the S3 buckets"))
}

func (s *survey) eachResource(ctx context.Context, kind string, filters []types.TagFilter, add func(*vpc.VPC, resource)) error {
	inVPC := tagged(tagVPC)
	if s.vpcID != "" {
		inVPC = tagged(tagVPC, s.vpcID)
	}
	pages := tagging.NewGetResourcesPaginator(tagging.NewFromConfig(s.settings, inJSON), &tagging.GetResourcesInput{
		ResourceTypeFilters: []string{kind}, TagFilters: append(filters, inVPC), ResourcesPerPage: new(taggingPage),
	})
	return EachPage(ctx, pages, func(page *tagging.GetResourcesOutput) {
		for _, found := range page.ResourceTagMappingList {
			arn := sdk.ToString(found.ResourceARN)
			r := resource{name: arn[strings.LastIndex(arn, ":")+1:], arn: arn, tags: vpc.Tags{}}
			for _, tag := range found.Tags {
				r.tags[sdk.ToString(tag.Key)] = sdk.ToString(tag.Value)
			}
			if v := s.vpcs[r.tags[tagVPC]]; v != nil {
				add(v, r)
			}
		}
	})
}

// tagged matches a tag with one of the values, or with any if none is given.
func tagged(key string, values ...string) types.TagFilter {
	return types.TagFilter{Key: &key, Values: values}
}

// inJSON selects the API's JSON protocol. The SDK defaults to CBOR, which moto does not support.
func inJSON(o *tagging.Options) {
	o.Protocol = awsjson.New11(schemas.ResourceGroupsTaggingAPI_20170126)
}
