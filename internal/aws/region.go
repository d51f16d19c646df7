package aws

import (
	"context"
	"net/http"
	"regexp"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"golang.org/x/time/rate"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// These keep EKS calls under 10 in any one second, and leave room for the account's other tools.
const (
	eksRate  = 7
	eksBurst = 2
	// backgroundShare is the part of that rate which readiness may use, so that upgrades always have the rest.
	backgroundShare = 0.25
)

// Region holds the clients for one account and region.
type Region struct {
	Scope   fleet.Scope // with both fields set
	EKS     *eks.Client
	EC2     *ec2.Client
	session *session
}

// Region returns the clients of a scope, whose empty fields take their defaults.
func (c *Cloud) Region(ctx context.Context, scope fleet.Scope) (Region, error) {
	s, err := c.session(ctx, scope)
	if err != nil {
		return Region{}, err
	}
	return Region{Scope: s.scope, EKS: s.eks(), EC2: ec2.NewFromConfig(s.settings), session: s}, nil
}

// InBackground returns the same clients, but for an EKS client that takes only a small share of the rate limit.
func (r Region) InBackground() Region {
	r.EKS = eks.New(r.EKS.Options(), func(o *eks.Options) { o.HTTPClient = rateLimitedClient{o.HTTPClient, r.session.backgroundLimit} })
	return r
}

// Explain turns the error of one of the region's clients into a fault.Error. The task completes "cannot …".
func (r Region) Explain(err error, task string) error {
	if err == nil {
		return nil
	}
	explained := r.session.explain(err, task)
	class, cause := fault.CodeOf(explained), fleet.CauseAWS
	switch code := codeOf(err); {
	case notFound(err):
		class = fault.NotFound
	case code == "ResourceInUseException":
		class, cause = fault.Unavailable, CauseBusy
	case code == "InvalidLaunchTemplateId.VersionNotFound":
		class = fault.Invalid
	}
	return cause.Errorf(class, "%s", fault.MessageOf(explained))
}

// WriteEKS calls send, which makes one mutating call, and explains its failure.
func (r Region) WriteEKS(task string, send func(*eks.Client) error) error {
	attempts := &retryTracker{Retryer: r.session.settings.Retryer()}
	client := eks.New(r.EKS.Options(), func(o *eks.Options) { o.Retryer = attempts })
	return attempts.adjust(r.Explain(send(client), task))
}

// optionalAttempts ends the retries of a throttled call before the caller's deadline. A timeout would hide that AWS had responded.
const optionalAttempts = 3

// optionalSettings are for IAM and SSM, which an upgrade can do without.
func (r Region) optionalSettings() sdk.Config {
	settings := r.session.settings
	settings.RetryMaxAttempts = min(settings.Retryer().MaxAttempts(), optionalAttempts)
	return settings
}

// explainOptional treats a missing response as Refused, since a network may allow EKS but never IAM or SSM.
// Throttling and AWS server errors are transient, and stay Unavailable.
func (r Region) explainOptional(err error, task string) error {
	if err == nil || codeOf(err) != "" {
		return r.Explain(err, task)
	}
	return fleet.CauseAWS.Errorf(fault.Refused, "%s", fault.MessageOf(r.Explain(err, task)))
}

var assumedRole = regexp.MustCompile(`^(arn:[\w-]+):sts(::\d+:)assumed-role/([^/]+)/.*`)

// Principal returns the role or the user that Slipway acts as. A role's ARN lacks its path, which STS does not return.
func (r Region) Principal(ctx context.Context) (string, error) {
	principal, err := r.principal(ctx)
	return principal, r.Explain(err, "ask for Slipway's identity")
}

func (r Region) principal(ctx context.Context) (string, error) {
	out, err := sts.NewFromConfig(r.session.settings).GetCallerIdentity(ctx, nil)
	if err != nil {
		return "", err
	}
	return assumedRole.ReplaceAllString(Text(out.Arn), "${1}:iam${2}role/${3}"), nil
}

// eks returns a client that shares the session's rate limit. The SDK's retries count against it too.
func (s *session) eks() *eks.Client {
	return eks.NewFromConfig(s.settings, func(o *eks.Options) { o.HTTPClient = rateLimitedClient{s.settings.HTTPClient, s.eksLimit} })
}

type rateLimitedClient struct {
	client sdk.HTTPClient
	limit  *rate.Limiter
}

func (l rateLimitedClient) Do(r *http.Request) (*http.Response, error) {
	if l.limit.Wait(r.Context()) != nil {
		return nil, context.DeadlineExceeded // Wait also fails if the wait would outlast the deadline
	}
	return l.client.Do(r)
}

// CauseBusy is the refusal of an update while another is under way.
var CauseBusy = fleet.DefineCause("eks-busy", "EKS is busy with another update",
	"Slipway waits, and then sends its own. EKS also refuses updates while it patches a control plane, which shows nowhere.")

// Parameter is the value of an SSM parameter.
type Parameter struct {
	Value    string
	Modified time.Time
}

// Parameter returns the zero value if SSM has no such parameter. Refused means that SSM cannot be queried.
func (r Region) Parameter(ctx context.Context, name string) (Parameter, error) {
	out, err := ssm.NewFromConfig(r.optionalSettings()).GetParameter(ctx, &ssm.GetParameterInput{Name: &name})
	switch {
	case codeOf(err) == "ParameterNotFound", err == nil && out.Parameter == nil:
		return Parameter{}, nil
	case err != nil:
		return Parameter{}, r.explainOptional(err, "read an SSM parameter")
	}
	return Parameter{Text(out.Parameter.Value), sdk.ToTime(out.Parameter.LastModifiedDate).UTC()}, nil
}

// HasParameter reports whether SSM has a parameter.
func (r Region) HasParameter(ctx context.Context, name string) (bool, error) {
	parameter, err := r.Parameter(ctx, name)
	return parameter.Value != "", err
}
