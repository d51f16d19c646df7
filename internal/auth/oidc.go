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
// Each sign-in attempt has one secret, which only the browser stores. The state, the nonce and the
// verifier are derived from it, so unauthenticated attempts take up no memory on the server.
type Provider struct {
	Issuer, ClientID, ClientSecret string // the secret is empty for a public client
	RedirectURL                    string
	Scopes                         []string // nil means whichever of profile, email and groups the provider supports
	NameClaim, GroupsClaim         string   // an empty NameClaim means the first of email, preferred_username and sub

	discovered atomic.Pointer[oidc.Provider]
}

// Identity is a user whom the provider has authenticated.
type Identity struct {
	ID   string // stable across sign-ins, even if the name changes
	Name string
	account.Claims
}

// Discover reads and caches the provider's endpoints. An issuer mismatch is [fault.Invalid].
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

// scopes defaults to scopes that the provider lists, since Google and Keycloak reject a sign-in with an unknown one.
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

// Begin returns the provider's authorization URL for the attempt.
func (p *Provider) Begin(ctx context.Context, attempt string) (string, error) {
	_, client, err := p.discover(withClient(ctx))
	return client.AuthCodeURL(derive(attempt, "state"), oidc.Nonce(derive(attempt, "nonce")), oauth2.S256ChallengeOption(derive(attempt, "verifier"))), err
}

// Finish completes the attempt from the callback's query, and returns who has signed in.
func (p *Provider) Finish(ctx context.Context, attempt string, callback url.Values) (Identity, error) {
	refuse := func(format string, args ...any) (Identity, error) {
		return Identity{}, fault.Errorf(fault.Unauthenticated, format, args...)
	}
	if attempt == "" || !SameToken(callback.Get("state"), derive(attempt, "state")) {
		home, _ := url.Parse(p.RedirectURL) // cookies are per host, so the attempt may have begun under another name of this server
		return refuse("this sign-in did not begin in this browser, or took too long: start again at %s://%s", home.Scheme, home.Host)
	}
	ctx = withClient(ctx)
	provider, client, err := p.discover(ctx)
	if err != nil {
		return Identity{}, err
	}
	switch cause := display.Sanitize(cmp.Or(callback.Get("error_description"), callback.Get("error"))); {
	case callback.Get("error") == "invalid_scope":
		return refuse("the identity provider refused the scopes %q (%s): have an admin allow them for this client, or list others in oidc.scopes", strings.Join(client.Scopes, " "), cause)
	case callback.Has("error"):
		return refuse("the identity provider refused the sign-in: %s", cause)
	}

	tokens, err := client.Exchange(ctx, callback.Get("code"), oauth2.VerifierOption(derive(attempt, "verifier")))
	if no, ok := errors.AsType[*oauth2.RetrieveError](err); ok { // the error's description may echo the client secret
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
	// An email is trusted only with email_verified from the same token, so these claims never come from UserInfo.
	who := Identity{ID: HashToken(p.Issuer + " " + token.Subject)[:26], Claims: account.Claims{Email: said.verifiedEmail(), Domain: said.text("hd")}}
	// Some providers, such as Okta, leave the groups out of the ID token.
	if said[p.GroupsClaim] == nil && !said.omits(p.GroupsClaim) && provider.UserInfoEndpoint() != "" {
		var more claims
		info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
		if err != nil || info.Subject != token.Subject || info.Claims(&more) != nil { // the error may echo the access token
			return Identity{}, fault.Errorf(fault.Unavailable, "the ID token has no claim %q, and the identity provider would not say more: have an admin check oidc.scopes and oidc.groupsClaim", p.GroupsClaim)
		}
		maps.Copy(more, said)
		said = more
	}
	if said.omits(p.GroupsClaim) { // omitted groups must not be read as no groups
		return Identity{}, fault.Errorf(fault.Forbidden, "the identity provider left out your groups, as Microsoft Entra does for a member of more than 200, so your roles cannot be worked out. "+
			"Nothing about your account has changed. Have an admin set the provider to send only the groups that are assigned to this application, or app roles")
	}
	who.Name, who.Groups = said.name(p.NameClaim), said.groups(p.GroupsClaim)
	return who, nil
}

// brief truncates an error, which may end with a whole HTML page that was sent instead of JSON.
func brief(err error) string {
	text := []rune(display.Sanitize(err.Error()))
	return string(text[:min(len(text), 160)])
}

// SignInMethods are the ways to sign in that the config allows. The zero value allows only passwords.
type SignInMethods struct {
	SSO         *SSO // nil without single sign-on
	NoPasswords bool // local accounts then act only through API tokens
}

// SSO is the identity provider, with the roles that its users get.
type SSO struct {
	*Provider
	Name  string // the display name
	Roles []account.RoleMapping
	// TokensStopAfter is how long after a sign-in the account's API tokens work. Zero means the default.
	TokensStopAfter time.Duration
}
