package aws

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// EKS takes a token for 15 minutes, or until the credentials that signed it end.
const (
	renewAfter = 10 * time.Minute
	// tokenMargin is the least time that a token has left when it is handed out, for a slow request and for clocks that differ.
	tokenMargin = 5 * time.Minute
)

// Login is what a kubeconfig would have asked `aws eks get-token` for.
type Login struct {
	Cluster string
	Region  string // empty if it names none
	RoleARN string // a role to assume first; empty if it names none
	Profile string // the AWS profile that it names, if any
}

// TokenSource returns a source of the tokens that [Cloud.Token] gives.
func (c *Cloud) TokenSource(scope fleet.Scope, login Login) fleet.TokenSource {
	return tokenSource{c, tokenKey{scope, login}}
}

type tokenSource struct {
	cloud *Cloud
	tokenKey
}

func (s tokenSource) Token(ctx context.Context) (string, error) {
	return s.cloud.Token(ctx, s.scope, s.login)
}

func (s tokenSource) String() string { return fmt.Sprintf("%s %q", s.scope, s.login) }

type tokenKey struct {
	scope fleet.Scope
	login Login
}

type token struct {
	value             string
	signedAt, renewAt time.Time
}

// fit also refuses a token from the future, which a clock that was set back would keep in use for as long as it had been ahead.
func (t token) fit(now time.Time) bool { return !now.Before(t.signedAt) && now.Before(t.renewAt) }

// tokens are those that are still fit to hand out.
type tokens struct {
	mu    sync.Mutex
	byKey map[tokenKey]token
}

func (t *tokens) get(key tokenKey, now time.Time) (string, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byKey[key].value, t.byKey[key].fit(now)
}

func (t *tokens) put(key tokenKey, fresh token, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byKey == nil {
		t.byKey = map[tokenKey]token{}
	}
	maps.DeleteFunc(t.byKey, func(_ tokenKey, old token) bool { return !now.Before(old.renewAt) })
	t.byKey[key] = fresh
}

// ScopeOf returns where a login leads from a scope. Its profile counts if an account has that name.
func (c *Cloud) ScopeOf(scope fleet.Scope, login Login) fleet.Scope {
	if account, err := c.account(strings.ToLower(login.Profile)); err == nil {
		scope.Account = cmp.Or(scope.Account, account.Name)
	}
	scope.Region = cmp.Or(login.Region, scope.Region)
	return scope
}

// Token returns a bearer token for an EKS cluster, as `aws eks get-token` would. It is good for five minutes at least.
func (c *Cloud) Token(ctx context.Context, scope fleet.Scope, login Login) (string, error) {
	s, err := c.session(ctx, c.ScopeOf(scope, login))
	if err != nil {
		return "", err
	}
	// The wall clock, because the monotonic one stops while a machine is suspended.
	key, now := tokenKey{s.scope, login}, c.now().Round(0)
	if value, ok := c.tokens.get(key, now); ok {
		return value, nil
	}
	fresh, err := s.assume(login.RoleARN, "").mint(ctx, login.Cluster, now)
	if err != nil {
		return "", err
	}
	c.tokens.put(key, fresh, now)
	return fresh.value, nil
}

func (s *session) mint(ctx context.Context, cluster string, now time.Time) (token, error) {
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

// renewal returns when a token that is signed now is no longer fit to hand out.
func renewal(signing sdk.Credentials, now time.Time) time.Time {
	life := renewAfter
	if signing.CanExpire {
		life = min(life, signing.Expires.Sub(now)-tokenMargin)
	}
	return now.Add(life)
}

// presigner makes a request for the caller's identity into a token for one cluster.
type presigner struct {
	cluster string
	now     time.Time
}

func (p presigner) PresignHTTP(
	ctx context.Context, signing sdk.Credentials, r *http.Request, payloadHash, service, region string, _ time.Time, options ...func(*v4.SignerOptions),
) (string, http.Header, error) {
	// EKS sends the request on with this header alone, so no other that the SDK adds may be signed.
	r.Header = http.Header{"X-K8s-Aws-Id": {p.cluster}}
	query := r.URL.Query()
	query.Set("X-Amz-Expires", "60") // EKS demands it, though it has no bearing on the token's life
	r.URL.RawQuery = query.Encode()
	return v4.NewSigner().PresignHTTP(ctx, signing, r, payloadHash, service, region, p.now, options...)
}
