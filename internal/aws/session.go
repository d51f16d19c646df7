package aws

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"golang.org/x/time/rate"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// session is one identity in one region.
type session struct {
	scope    fleet.Scope // with both fields set, except in the root
	settings sdk.Config
	identity identity
	clusters sync.Map // from a name to its eksCluster; saves a survey one call per cluster
	eksLimit *rate.Limiter
	// backgroundLimit applies to readiness, before eksLimit does.
	backgroundLimit *rate.Limiter
}

// identity is a credentials provider that returns fault.Errors. The SDK passes them up through any call.
type identity struct {
	cache   *sdk.CredentialsCache
	explain func(context.Context, error) error
	worked  *atomic.Bool
}

func (i identity) Retrieve(ctx context.Context) (sdk.Credentials, error) {
	credentials, err := i.cache.Retrieve(ctx)
	if err == nil {
		i.worked.Store(true)
		return credentials, nil
	}
	// With no credentials at all, the default chain ends on a network error too: that of the metadata service.
	if _, unreachable := errors.AsType[*url.Error](err); unreachable && i.worked.Load() {
		return sdk.Credentials{}, fault.Errorf(fault.Unavailable, "Slipway cannot renew its AWS credentials: their source is unreachable")
	}
	return sdk.Credentials{}, i.explain(ctx, err)
}

const expiryWindow = time.Minute

// renewEarly keeps credentials from expiring during a request. By default the SDK does that only for container credentials.
func renewEarly(o *sdk.CredentialsCacheOptions) { o.ExpiryWindow = max(o.ExpiryWindow, expiryWindow) }

func newSession(scope fleet.Scope, settings sdk.Config, id identity) *session {
	settings.Region, settings.Credentials = scope.Region, id
	return &session{scope: scope, settings: settings, identity: id, eksLimit: rate.NewLimiter(eksRate, eksBurst), backgroundLimit: rate.NewLimiter(eksRate*backgroundShare, 1)}
}

// rootSession returns the root session, loading it on first use. After a failure, the next call tries again.
func (c *Cloud) rootSession(ctx context.Context) (*session, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.root != nil {
		return c.root, nil
	}
	settings, err := c.load(ctx)
	if err != nil {
		return nil, err
	}
	scope, err := fleet.ParseScope(fleet.DefaultAccount, settings.Region)
	if err != nil {
		return nil, fault.Errorf(fault.Refused, "the AWS settings cannot be used: %s", err)
	}
	c.root = newSession(scope, settings, identity{cache: settings.Credentials.(*sdk.CredentialsCache), explain: noCredentials, worked: new(atomic.Bool)})
	return c.root, nil
}

// session returns the session of a scope, whose empty fields take their defaults.
func (c *Cloud) session(ctx context.Context, scope fleet.Scope) (*session, error) {
	// The region may come from an ARN or a kubeconfig, and becomes part of a host name.
	scope, err := fleet.ParseScope(cmp.Or(scope.Account, fleet.DefaultAccount), scope.Region)
	if err != nil {
		return nil, err
	}
	account, err := c.account(scope.Account)
	if err != nil {
		return nil, err
	}
	root, err := c.rootSession(ctx)
	if err != nil {
		return nil, err
	}
	regions, err := c.regions(ctx, account)
	if err != nil {
		return nil, err
	}
	if scope.Region = cmp.Or(scope.Region, cmp.Or(regions...)); scope.Region == "" {
		return nil, noRegion(account)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sessions[scope] == nil {
		c.sessions[scope] = newSession(scope, root.settings, root.identity).assume(account.RoleARN, account.ExternalID)
		limit := cmp.Or(rate.Limit(c.config.EKSRate), eksRate)
		c.sessions[scope].eksLimit.SetLimit(limit)
		c.sessions[scope].backgroundLimit.SetLimit(limit * backgroundShare)
	}
	return c.sessions[scope], nil
}

// assume returns a session in a role, or s itself if there is none. STS is called once the credentials are needed.
func (s *session) assume(role, externalID string) *session {
	if role == "" {
		return s
	}
	provider := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(s.settings), role, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName = "slipway"
		o.Duration = time.Hour // the longest that every role allows
		if externalID != "" {
			o.ExternalID = &externalID
		}
	})
	return newSession(s.scope, s.settings, identity{
		cache:  sdk.NewCredentialsCache(provider, renewEarly),
		worked: new(atomic.Bool),
		explain: func(_ context.Context, err error) error {
			code, cause := classify(err)
			return fault.Errorf(code, "the role %s cannot be assumed: %s", display.Sanitize(role), cause)
		},
	})
}
