package fleet

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/input"
)

// DefaultAccount names the AWS account that the SDK's default credential chain resolves to.
const DefaultAccount = "default"

// Scope is where an AWS call is made. An empty field means the default, or in a search, any.
type Scope struct {
	Account string `json:"account,omitempty"` // its name in the config file
	Region  string `json:"region,omitempty"`
}

var (
	accountName = regexp.MustCompile(`^([a-z0-9][a-z0-9._-]{0,62})?$`)
	// A region becomes part of a host name, so it is validated strictly.
	regionName = regexp.MustCompile(`^([a-z]{2,4}(-[a-z]{1,16}){1,2}-\d{1,2})?$`)
	roleARN    = regexp.MustCompile(`^arn:aws(-[a-z]+){0,2}:iam::\d{12}:role/([!-~]{1,510}/)?[\w+=,.@-]{1,64}$`)
)

// IsRoleARN reports whether the text names an IAM role.
func IsRoleARN(text string) bool { return roleARN.MatchString(text) }

// ParseScope reads an account's name and a region as a person typed them.
func ParseScope(account, region string) (Scope, error) {
	s := Scope{input.Keyword(account), input.Keyword(region)}
	switch {
	case !accountName.MatchString(s.Account):
		return Scope{}, fault.Errorf(fault.Invalid, "%q is not the name of an AWS account: it has at most 63 letters, digits and . _ -", display.Sanitize(account))
	case !regionName.MatchString(s.Region):
		return Scope{}, fault.Errorf(fault.Invalid, "%q is not an AWS region, such as eu-west-1", display.Sanitize(region))
	}
	return s, nil
}

func (s Scope) String() string {
	return strings.TrimSuffix(cmp.Or(s.Account, DefaultAccount)+"/"+s.Region, "/")
}

// Covers reports whether a search in s includes other.
func (s Scope) Covers(other Scope) bool {
	return cmp.Or(s.Account, other.Account) == other.Account && cmp.Or(s.Region, other.Region) == other.Region
}

// Platform says whether a cluster's machines run on AWS.
type Platform int

// The platforms.
const (
	PlatformUnknown Platform = iota
	PlatformAWS
	PlatformOther
)

// Platform infers the platform from the kinds of the machine templates and the Nodes' provider IDs.
func (c Cluster) Platform(nodes []Node) Platform {
	var providers []string
	for _, g := range c.Source.Groups {
		providers = append(providers, input.Keyword(g.TemplateKind))
	}
	for _, n := range nodes {
		providers = append(providers, n.Provider)
	}
	// K3s and RKE2 put their own name in a provider ID, wherever they run.
	providers = slices.DeleteFunc(providers, func(p string) bool { return p == "" || p == "k3s" || p == "rke2" })
	switch {
	case c.Hosted.VPCID != "", slices.ContainsFunc(providers, func(p string) bool { return strings.HasPrefix(p, "aws") }):
		return PlatformAWS
	case len(providers) > 0:
		return PlatformOther
	}
	return PlatformUnknown
}
