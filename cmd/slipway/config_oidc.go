package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"slipway/handlers"
	"slipway/internal/account"
	"slipway/internal/auth"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/jobs/accounts"
)

type oidcConfig struct {
	Name                string       `yaml:"name"`
	Issuer              string       `yaml:"issuer"`
	ClientID            string       `yaml:"clientId"`
	ClientSecret        yaml.Node    `yaml:"clientSecret"`
	ClientSecretFromEnv string       `yaml:"clientSecretFromEnv"`
	Scopes              []string     `yaml:"scopes"` // nil means the default
	NameClaim           string       `yaml:"nameClaim"`
	GroupsClaim         string       `yaml:"groupsClaim"`
	TokensStopAfter     string       `yaml:"tokensStopAfter"`
	Roles               []roleConfig `yaml:"roles"`
}

type roleConfig struct {
	Group    string    `yaml:"group"`
	Email    string    `yaml:"email"`
	Domain   string    `yaml:"domain"`
	Role     string    `yaml:"role"`
	Selector yaml.Node `yaml:"selector"`
}

// signIn is the ways in that the config allows.
type signIn struct {
	sso         *accounts.SSO
	noPasswords bool
}

func (c config) signIn(getenv func(string) string) (s signIn, err error) {
	s.noPasswords = c.LocalSignIn != nil && !*c.LocalSignIn
	if c.OIDC != nil {
		s.sso, err = c.OIDC.read(getenv)
	} else if s.noPasswords {
		err = errors.New("localSignIn: with that off and no oidc, nobody could sign in")
	}
	return s, err
}

func (c oidcConfig) read(getenv func(string) string) (*accounts.SSO, error) {
	e := &entry{path: "oidc"}
	provider := &auth.Provider{
		Issuer: value(e, "issuer", c.Issuer, parseIssuer), ClientID: value(e, "clientId", c.ClientID, required),
		NameClaim: strings.TrimSpace(c.NameClaim), GroupsClaim: cmp.Or(strings.TrimSpace(c.GroupsClaim), "groups"),
	}
	if c.Scopes != nil {
		typed := strings.Fields(strings.Join(c.Scopes, " "))
		provider.Scopes = append([]string{"openid"}, slices.DeleteFunc(typed, func(scope string) bool { return scope == "openid" })...)
	}
	stopAfter := value(e, "tokensStopAfter", c.TokensStopAfter, parseLifetime)
	var secret string
	switch {
	case c.ClientSecret.Decode(&secret) != nil:
		e.refuse("clientSecret", "it must be text: put it in quotes")
	case secret+c.ClientSecretFromEnv != "":
		provider.ClientSecret = confidential(e, "clientSecret", secret, c.ClientSecretFromEnv, getenv, required)
	case !c.ClientSecret.IsZero(): // YAML reads nothing in a secret that starts with !, & or #
		e.refuse("clientSecret", "it is empty: put the secret in quotes, or leave the key out for a public client")
	}
	if len(c.Roles) == 0 {
		e.refuse("roles", "give at least one group a role, or nobody could sign in")
	}
	roles, err := readList("oidc.roles", c.Roles, account.MaxGrants, roleConfig.read)
	return &accounts.SSO{Provider: provider, Name: cmp.Or(strings.TrimSpace(c.Name), "single sign-on"), Roles: roles, TokensStopAfter: stopAfter}, cmp.Or(e.err, err)
}

func (c roleConfig) read(e *entry) account.RoleMapping {
	m := account.RoleMapping{Group: strings.TrimSpace(c.Group), Email: value(e, "email", c.Email, parseEmail), Domain: value(e, "domain", c.Domain, parseDomain)}
	switch named := slices.DeleteFunc([]string{m.Group, m.Email, m.Domain}, func(text string) bool { return text == "" }); {
	case len(named) == 0:
		e.refuse("group", "it is required, or else email or domain")
	case len(named) > 1:
		e.refuse("group", "name only one of group, email and domain: give each an entry of its own")
	}
	selector := value(e, "selector", c.Selector, parseSelector)
	if selector == "" && !c.Selector.IsZero() { // as from a template whose variable is not set
		e.refuse("selector", "it is empty: leave it out to give the role for the whole fleet")
	}
	m.Grant = value(e, "role", account.Grant{Role: account.Role(c.Role), Selector: selector}, account.ParseGrant)
	return m
}

func parseEmail(typed string) (string, error) {
	email := strings.TrimSpace(typed)
	if name, host, _ := strings.Cut(email, "@"); email != "" && (name == "" || host == "" || strings.ContainsAny(name+host, "@*,<> ")) {
		return "", errors.New("it must be one whole address, such as ada@example.com: for all of a Google Workspace, use domain")
	}
	return email, nil
}

func parseDomain(typed string) (string, error) {
	switch domain := strings.ToLower(strings.TrimPrefix(strings.TrimSpace(typed), "@")); {
	case domain == "gmail.com" || domain == "googlemail.com":
		return "", errors.New("anyone can have a Gmail account: name each person by email")
	case typed != "" && (!strings.Contains(domain, ".") || strings.ContainsAny(domain, "@*,/ ")):
		return "", errors.New("it must be the domain of one Google Workspace, such as example.com")
	default:
		return domain, nil
	}
}

func required(typed string) (string, error) {
	if text := strings.TrimSpace(typed); text != "" {
		return text, nil
	}
	return "", errors.New("it is required")
}

// parseIssuer leaves a trailing slash as it is: some providers have one, and tokens must match to the letter.
func parseIssuer(typed string) (string, error) {
	issuer := strings.TrimSuffix(strings.TrimSpace(typed), "/.well-known/openid-configuration")
	u, err := url.Parse(issuer)
	if err != nil || u.Hostname() == "" || u.User != nil || strings.ContainsAny(issuer, "?# ") {
		return "", errors.New("it must be the provider's issuer URL: https:// and a host, with no password or query")
	}
	if u.Scheme != "https" && (u.Scheme != "http" || !fleet.IsLoopback(u.Hostname())) {
		return "", errors.New("it must use https, or anyone on the network could sign in as anyone")
	}
	return issuer, nil
}

// prepare opens the ways in, for a server that people reach at home.
// A provider that is down does not stop the start, since upgrades under way must go on.
func (s signIn) prepare(ctx context.Context, service *accounts.Service, home string) error {
	service.SSO, service.NoPasswords = s.sso, s.noPasswords
	if s.sso != nil {
		s.sso.RedirectURL = home + handlers.SSOReturnPath
		switch err := s.sso.Discover(ctx); fault.CodeOf(err) {
		case "":
			service.Log.Info("single sign-on is ready", "issuer", s.sso.Issuer, "redirectUrl", s.sso.RedirectURL)
		case fault.Invalid:
			return err
		default:
			service.Log.Error("single sign-on does not work yet, and each sign-in will try again", "error", err)
		}
	}
	return service.ApplyRoles(ctx)
}

func (s signIn) summary() string {
	if s.sso == nil {
		return "passwords"
	}
	sso := fmt.Sprintf("%s as the client %s, with %s", s.sso.Issuer, s.sso.ClientID, display.Count(len(s.sso.Roles), "role"))
	if s.noPasswords {
		return "only " + sso
	}
	return "passwords, or " + sso
}
