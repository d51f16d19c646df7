package aws

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// EKS accepts a token for 15 minutes, or until the credentials that signed it expire.
const (
	renewAfter = 10 * time.Minute
	// tokenMargin is the minimum remaining life of a returned token. It allows for slow requests and clock skew.
	tokenMargin = 5 * time.Minute
)

// Login holds the arguments that a kubeconfig would pass to `aws eks get-token`.
type Login struct {
	Cluster string
	Region  string // empty if it names none
	RoleARN string // a role to assume first; empty if it names none
	Profile string // the AWS profile that it names, if any
}

// TokenSource returns a source of the tokens that [Cloud.Token] gives.
func (c *Cloud) TokenSource(scope fleet.Scope, login Login) fleet.TokenSource {
	return tokenSource{c, scope, login}
}

// tokenSource is one login in one scope. It is also the key of that login's cached token.
type tokenSource struct {
	cloud *Cloud
	scope fleet.Scope
	login Login
}

func (s tokenSource) Token(ctx context.Context) (string, error) {
	return s.cloud.Token(ctx, s.scope, s.login)
}

func (s tokenSource) String() string { return fmt.Sprintf("%s %q", s.scope, s.login) }

type token struct {
	value             string
	signedAt, renewAt time.Time
}

// usable reports whether the token can still be used. One signed in the future cannot: the clock was set back, so renewAt is too late.
func (t token) usable(now time.Time) bool { return !now.Before(t.signedAt) && now.Before(t.renewAt) }

func (c *Cloud) cacheToken(key tokenSource, fresh token) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.tokens, func(_ tokenSource, old token) bool { return !fresh.signedAt.Before(old.renewAt) })
	c.tokens[key] = fresh
}

// ScopeOf returns the scope in which a login signs in. The login's profile selects an account of that name, unless scope names one.
func (c *Cloud) ScopeOf(scope fleet.Scope, login Login) fleet.Scope {
	if account, err := c.account(strings.ToLower(login.Profile)); err == nil {
		scope.Account = cmp.Or(scope.Account, account.Name)
	}
	scope.Region = cmp.Or(login.Region, scope.Region)
	return scope
}

// Token returns a bearer token for an EKS cluster, as `aws eks get-token` would. It is valid for at least five minutes.
func (c *Cloud) Token(ctx context.Context, scope fleet.Scope, login Login) (string, error) {
	s, err := c.session(ctx, c.ScopeOf(scope, login))
	if err != nil {
		return "", err
	}
	// Use the wall clock, because the monotonic one stops while a machine is suspended.
	key, now := tokenSource{c, s.scope, login}, c.now().Round(0)
	c.mu.Lock()
	cached := c.tokens[key]
	c.mu.Unlock()
	if cached.usable(now) {
		return cached.value, nil
	}
	fresh, err := s.assume(login.RoleARN, "").signToken(ctx, login.Cluster, now)
	if err != nil {
		return "", err
	}
	c.cacheToken(key, fresh)
	return fresh.value, nil
}

func (s *session) signToken(ctx context.Context, cluster string, now time.Time) (token, error) {
	task := "sign in to the EKS cluster " + display.Sanitize(cluster)
	signing, err := s.identity.Retrieve(ctx)
	if err == nil && !now.Before(renewal(signing, now)) {
		s.identity.cache.Invalidate()
		signing, err = s.identity.Retrieve(ctx)
	}
	if err != nil {
		return token{}, s.explain(err, task)
	}
	renewAt := renewal(signing, now)
	if !now.Before(renewAt) {
		return token{}, fault.Errorf(fault.Unavailable, "cannot %s in %s: even fresh AWS credentials end within %s", task, s.scope, display.Duration(tokenMargin))
	}

	client := sts.NewFromConfig(s.settings, func(o *sts.Options) { o.Credentials = credentials.StaticCredentialsProvider{Value: signing} })
	request, err := sts.NewPresignClient(client).PresignGetCallerIdentity(ctx, nil, func(o *sts.PresignOptions) {
		o.Presigner = presigner{cluster: cluster, now: now}
	})
	if err != nil {
		return token{}, s.explain(err, task)
	}
	return token{value: "k8s-aws-v1." + base64.RawURLEncoding.EncodeToString([]byte(request.URL)), signedAt: now, renewAt: renewAt}, nil
}

// renewal returns when a token that is signed now must be renewed.
func renewal(signing sdk.Credentials, now time.Time) time.Time {
	life := renewAfter
	if signing.CanExpire {
		life = min(life, signing.Expires.Sub(now)-tokenMargin)
	}
	return now.Add(life)
}

// presigner turns a GetCallerIdentity request into a token for one cluster.
type presigner struct {
	cluster string
	now     time.Time
}

func (p presigner) PresignHTTP(
	ctx context.Context, signing sdk.Credentials, r *http.Request, payloadHash, service, region string, _ time.Time, options ...func(*v4.SignerOptions),
) (string, http.Header, error) {
	// EKS forwards the request with only this header, so the SDK's other headers must not be signed.
	r.Header = http.Header{"X-K8s-Aws-Id": {p.cluster}}
	query := r.URL.Query()
	query.Set("X-Amz-Expires", "60") // EKS requires it, though it does not affect the token's life
	r.URL.RawQuery = query.Encode()
	return v4.NewSigner().PresignHTTP(ctx, signing, r, payloadHash, service, region, p.now, options...)
}
