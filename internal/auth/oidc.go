package auth

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"slipway/internal/account"
	"slipway/internal/display"
	"slipway/internal/fault"
)

// providerTimeout bounds each call to the identity provider.
const providerTimeout = 10 * time.Second

// Provider is an OpenID Connect provider, used by the authorization code flow with PKCE.
//
// One attempt to sign in has one secret, which only its browser keeps. The state, the nonce and
// the verifier all follow from that, so a stranger who begins attempts fills nothing here.
type Provider struct {
	Issuer, ClientID, ClientSecret string // the secret is empty for a public client
	RedirectURL                    string
	Scopes                         []string // nil means those of profile, email and groups that the provider lists
	NameClaim, GroupsClaim         string   // no NameClaim means the first of email, preferred_username and sub

	discovered atomic.Pointer[oidc.Provider]
}

// Identity is whom the provider vouches for.
type Identity struct {
	ID   string // the same at each sign-in, whatever becomes of the name
	Name string
	account.Claims
}

// Discover reads the provider's endpoints, unless that has worked before. An issuer that cannot be right is [fault.Invalid].
func (p *Provider) Discover(ctx context.Context) error {
	_, _, err := p.discover(withClient(ctx))
	return err
}

func withClient(ctx context.Context) context.Context {
	return oidc.ClientContext(ctx, &http.Client{Timeout: providerTimeout})
}

func (p *Provider) discover(ctx context.Context) (provider *oidc.Provider, client oauth2.Config, err error) {
	if provider = p.discovered.Load(); provider == nil {
		provider, err = oidc.NewProvider(ctx, p.Issuer)
	}
	if other, ok := errors.AsType[*oidc.IssuerMismatchError](err); ok {
		return nil, client, fault.Errorf(fault.Invalid, "the identity provider calls itself %q, not %q: set oidc.issuer to exactly that", display.Sanitize(other.Discovered), p.Issuer)
	} else if err != nil {
		return nil, client, fault.Errorf(fault.Unavailable, "%s does not answer as an OpenID Connect provider (%s): check that it is up, and that oidc.issuer is its issuer URL", p.Issuer, brief(err))
	}
	p.discovered.Store(provider)
	return provider, oauth2.Config{ClientID: p.ClientID, ClientSecret: p.ClientSecret, Endpoint: provider.Endpoint(), RedirectURL: p.RedirectURL, Scopes: p.scopes(provider)}, nil
}

// scopes asks by default for none that the provider does not list: Google and Keycloak refuse the whole sign-in for one.
func (p *Provider) scopes(provider *oidc.Provider) []string {
	if p.Scopes != nil {
		return p.Scopes
	}
	var listed struct {
		Scopes []string `json:"scopes_supported"`
	}
	if provider.Claims(&listed) != nil || len(listed.Scopes) == 0 { // the list is optional, and these are in the standard
		return []string{oidc.ScopeOpenID, "profile", "email"}
	}
	wanted := slices.DeleteFunc([]string{"profile", "email", "groups"}, func(scope string) bool { return !slices.Contains(listed.Scopes, scope) })
	return append([]string{oidc.ScopeOpenID}, wanted...)
}

func derive(attempt, purpose string) string { return HashToken(purpose + " " + attempt) }

// Begin returns where to send the browser that keeps the attempt's secret.
func (p *Provider) Begin(ctx context.Context, attempt string) (string, error) {
	_, client, err := p.discover(withClient(ctx))
	return client.AuthCodeURL(derive(attempt, "state"), oidc.Nonce(derive(attempt, "nonce")), oauth2.S256ChallengeOption(derive(attempt, "verifier"))), err
}

// Finish takes the query with which the browser came back, and returns who has signed in.
func (p *Provider) Finish(ctx context.Context, attempt string, answer url.Values) (Identity, error) {
	refuse := func(format string, args ...any) (Identity, error) {
		return Identity{}, fault.Errorf(fault.Unauthenticated, format, args...)
	}
	if attempt == "" || !SameToken(answer.Get("state"), derive(attempt, "state")) {
		home, _ := url.Parse(p.RedirectURL) // cookies go by host, and one may have been left at another name of this server
		return refuse("this sign-in did not begin in this browser, or took too long: start again at %s://%s", home.Scheme, home.Host)
	}
	ctx = withClient(ctx)
	provider, client, err := p.discover(ctx)
	if err != nil {
		return Identity{}, err
	}
	switch cause := display.Sanitize(cmp.Or(answer.Get("error_description"), answer.Get("error"))); {
	case answer.Get("error") == "invalid_scope":
		return refuse("the identity provider refused the scopes %q (%s): have an admin allow them for this client, or list others in oidc.scopes", strings.Join(client.Scopes, " "), cause)
	case answer.Has("error"):
		return refuse("the identity provider refused the sign-in: %s", cause)
	}

	tokens, err := client.Exchange(ctx, answer.Get("code"), oauth2.VerifierOption(derive(attempt, "verifier")))
	if no, ok := errors.AsType[*oauth2.RetrieveError](err); ok { // its description may repeat the client's secret
		return refuse("the identity provider would not complete the sign-in (%s): try again, or have an admin check oidc.clientId and the client's secret", display.Sanitize(cmp.Or(no.ErrorCode, no.Response.Status)))
	} else if err != nil {
		return Identity{}, fault.Errorf(fault.Unavailable, "the identity provider did not answer (%s): try again", brief(err))
	}
	signed, _ := tokens.Extra("id_token").(string)
	token, err := provider.Verifier(&oidc.Config{ClientID: p.ClientID}).Verify(ctx, signed)
	if _, expired := errors.AsType[*oidc.TokenExpiredError](err); expired {
		return refuse("the identity provider's token has expired: sign in again, or have an admin check the clocks of both servers")
	} else if err != nil {
		return refuse("the identity provider's token is not valid (%s): have an admin check oidc.issuer and oidc.clientId", brief(err))
	}
	if !SameToken(token.Nonce, derive(attempt, "nonce")) || token.Subject == "" {
		return refuse("the identity provider's token is not for this sign-in: start again")
	}

	var said claims
	if err := token.Claims(&said); err != nil {
		return Identity{}, err
	}
	// An email counts only beside its own mark of being verified, so these never come from UserInfo.
	who := Identity{ID: HashToken(p.Issuer + " " + token.Subject)[:26], Claims: account.Claims{Email: said.verifiedEmail(), Domain: said.text("hd")}}
	// Some providers, Okta among them, keep an ID token thin.
	if said[p.GroupsClaim] == nil && !said.omits(p.GroupsClaim) && provider.UserInfoEndpoint() != "" {
		var more claims
		info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
		if err != nil || info.Subject != token.Subject || info.Claims(&more) != nil { // the error may repeat the access token
			return Identity{}, fault.Errorf(fault.Unavailable, "the ID token has no claim %q, and the identity provider would not say more: have an admin check oidc.scopes and oidc.groupsClaim", p.GroupsClaim)
		}
		maps.Copy(more, said)
		said = more
	}
	if said.omits(p.GroupsClaim) { // which is not to say that they have none
		return Identity{}, fault.Errorf(fault.Forbidden, "the identity provider left out your groups, as Microsoft Entra does for a member of more than 200, so your roles cannot be worked out. "+
			"Nothing about your account has changed. Have an admin set the provider to send only the groups that are assigned to this application, or app roles")
	}
	who.Name, who.Groups = said.name(p.NameClaim), said.groups(p.GroupsClaim)
	return who, nil
}

// brief cuts an error short: it may end with a whole page that was sent in place of JSON.
func brief(err error) string {
	text := []rune(display.Sanitize(err.Error()))
	return string(text[:min(len(text), 160)])
}
