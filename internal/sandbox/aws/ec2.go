package awssim

import (
	"encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/sandbox/sim"
)

var ec2Service = service{
	prefix:    "ec2",
	operation: formAction,
	operations: operations{
		"DescribeVpcs":                   describe(awsVPC),
		"DescribeSubnets":                describe(awsSubnet),
		"DescribeSecurityGroups":         describe(awsGroup),
		"DescribeInstances":              describe(awsInstance),
		"DescribeNetworkInterfaces":      describe(awsInterface),
		"DescribeLaunchTemplateVersions": describeLaunchTemplateVersions,
		"DescribeImages":                 describeImages,
		"CreateTags":                     createTags,
		"DeleteTags":                     deleteTags,
	},
	errorReply: ec2Error,
	throttled:  awsError{http.StatusServiceUnavailable, "RequestLimitExceeded"},
	denied:     awsError{http.StatusForbidden, "UnauthorizedOperation"},
	failed:     awsError{http.StatusInternalServerError, "InternalError"},
}

func formAction(r awsRequest) string { return r.params.Get("Action") }

// ec2Kinds gives each kind's XML list element, its NotFound code, and the filter that it supports besides vpc-id and tag-key.
var ec2Kinds = map[string]struct{ set, notFound, filter string }{
	awsVPC:       {"vpcSet", "InvalidVpcID.NotFound", ""},
	awsSubnet:    {"subnetSet", "InvalidSubnetID.NotFound", "subnet-id"},
	awsGroup:     {"securityGroupInfo", "InvalidGroup.NotFound", ""},
	awsInstance:  {"reservationSet", "InvalidInstanceID.NotFound", "instance-state-name"},
	awsInterface: {"networkInterfaceSet", "InvalidNetworkInterfaceID.NotFound", "description"},
}

// ec2Item holds the fields of every kind that EC2 describes.
type ec2Item struct {
	VPCID   string   `xml:"vpcId,omitempty"`
	OwnerID string   `xml:"ownerId,omitempty"`
	Tags    []awsTag `xml:"tagSet>item"`

	// VPC and subnet
	State    string     `xml:"state,omitempty"`
	CIDR     string     `xml:"cidrBlock,omitempty"`
	Blocks   []ec2Block `xml:"cidrBlockAssociationSet>item"`
	SubnetID string     `xml:"subnetId,omitempty"`
	Zone     string     `xml:"availabilityZone,omitempty"`
	Free     *uint32    `xml:"availableIpAddressCount,omitempty"`

	GroupID   string `xml:"groupId,omitempty"`
	GroupName string `xml:"groupName,omitempty"`

	Instances     []ec2Item `xml:"instancesSet>item"` // reservation
	InstanceID    string    `xml:"instanceId,omitempty"`
	InstanceState string    `xml:"instanceState>name,omitempty"`

	InterfaceID string `xml:"networkInterfaceId,omitempty"`
	Description string `xml:"description,omitempty"`
}

type ec2Block struct {
	CIDR  string `xml:"cidrBlock"`
	State string `xml:"cidrBlockState>state"`
}

type awsTag struct {
	Key   string `xml:"key"`
	Value string `xml:"value"`
}

func (r *resource) visibleTags() []awsTag {
	tags := r.tags.visible()
	return sim.Map(slices.Sorted(maps.Keys(tags)), func(key string) awsTag { return awsTag{key, tags[key]} })
}

func describe(kind string) func(awsRequest) reply {
	return func(r awsRequest) reply {
		found := sim.Filter(r.region.resources, func(res *resource) bool { return res.kind == kind })
		for i, name := range formList(r.params, "Filter.%d.Name") {
			if name != "vpc-id" && name != "tag-key" && name != ec2Kinds[kind].filter {
				return ec2Error(badRequest("InvalidParameterValue"), fmt.Sprintf("The filter '%s' is invalid", name))
			}
			wanted := anyOf(formList(r.params, fmt.Sprintf("Filter.%d.Value.%%d", i+1)))
			found = slices.DeleteFunc(found, func(res *resource) bool { return !slices.ContainsFunc(res.filterValues(name), wanted.MatchString) })
		}

		var body struct {
			Set struct {
				XMLName xml.Name
				Items   []ec2Item `xml:"item"`
			}
			Next string `xml:"nextToken,omitempty"`
		}
		body.Set.XMLName.Local = ec2Kinds[kind].set
		found, body.Next = page(r.region.aws, found, r.params.Get("NextToken"))
		body.Set.Items = sim.Map(found, (*resource).describe)
		return xmlReply(formAction(r)+"Response", body)
	}
}

func (r *resource) describe() ec2Item {
	item := r.ec2
	item.VPCID, item.OwnerID, item.Tags = r.vpc.ID, r.vpc.Region.accountID, r.visibleTags()
	if r.kind == awsInstance {
		return ec2Item{OwnerID: item.OwnerID, Instances: []ec2Item{item}}
	}
	return item
}

// filterValues returns the values that a filter looks at.
func (r *resource) filterValues(filter string) []string {
	switch filter {
	case "vpc-id":
		return []string{r.vpc.ID}
	case "instance-state-name":
		return []string{r.ec2.InstanceState}
	case "subnet-id":
		return []string{r.id}
	case "description":
		return []string{r.ec2.Description}
	default:
		return slices.Collect(maps.Keys(r.tags.visible()))
	}
}

// anyOf returns a regexp that matches any of the values, in which * is a wildcard.
func anyOf(values []string) *regexp.Regexp {
	patterns := sim.Map(values, func(value string) string { return strings.ReplaceAll(regexp.QuoteMeta(value), `\*`, ".*") })
	return regexp.MustCompile("^(" + strings.Join(patterns, "|") + ")$")
}

// formList reads a list from a form. Its keys are numbered from 1.
func formList(params url.Values, format string) (list []string) {
	for i := 1; params.Has(fmt.Sprintf(format, i)); i++ {
		list = append(list, params.Get(fmt.Sprintf(format, i)))
	}
	return list
}
