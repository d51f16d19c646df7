package config

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"slipway/internal/account"
	"slipway/internal/auth"
	"slipway/internal/fleet"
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

func (c File) signIn(root *entry, getenv func(string) string) (s auth.SignInMethods) {
	s.NoPasswords = c.LocalSignIn != nil && !*c.LocalSignIn
	if c.OIDC != nil {
		s.SSO = c.OIDC.read(root.child("oidc"), getenv)
	} else if s.NoPasswords {
		root.refuse("localSignIn", "with that off and no oidc, nobody could sign in")
	}
	return s
}

func (c oidcConfig) read(e *entry, getenv func(string) string) *auth.SSO {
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
		provider.ClientSecret = secretValue(e, "clientSecret", secret, c.ClientSecretFromEnv, getenv, required)
	case !c.ClientSecret.IsZero(): // YAML reads an unquoted secret that starts with !, & or # as empty
		e.refuse("clientSecret", "it is empty: put the secret in quotes, or leave the key out for a public client")
	}
	if len(c.Roles) == 0 {
		e.refuse("roles", "give at least one group a role, or nobody could sign in")
	}
	roles := readList(e, "roles", c.Roles, account.MaxGrants, roleConfig.read)
	return &auth.SSO{Provider: provider, Name: cmp.Or(strings.TrimSpace(c.Name), "single sign-on"), Roles: roles, TokensStopAfter: stopAfter}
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
	if selector == "" && !c.Selector.IsZero() { // probably a template variable that was not set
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

// parseIssuer keeps a trailing slash: some providers have one, and a token's issuer must match exactly.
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
