package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/gitops/forge"
	"slipway/internal/input"
)

const (
	defaultBranch = "main"
	maxGitName    = 255 // bytes of a branch or a folder
)

type repositoryConfig struct {
	Name     string    `yaml:"name"`
	Type     string    `yaml:"type"`
	URL      string    `yaml:"url"`
	Branch   string    `yaml:"branch"`
	Path     string    `yaml:"path"`
	Selector yaml.Node `yaml:"selector"`
	Merge    bool      `yaml:"merge"`
	APIURL   string    `yaml:"apiUrl"`
	CAFile   string    `yaml:"caFile"`

	TokenFromEnv      string `yaml:"tokenFromEnv"`
	AppID             string `yaml:"appId"`
	PrivateKeyFromEnv string `yaml:"privateKeyFromEnv"`
	PrivateKeyFile    string `yaml:"privateKeyFile"`
}

// repositories refuses an entry that an earlier one always overrules, because its clusters' pull requests would go to another repository.
func (c File) repositories(e *entry, getenv func(string) string) fleet.Repositories {
	all := readList(e, "repositories", c.Repositories, maxRules, func(item repositoryConfig, e *entry) fleet.Repository { return item.read(e, getenv) })
	if i, j, found := findShadowed(all, func(earlier, later fleet.Repository) bool { return earlier.Selector.Covers(later.Selector) }); found {
		e.refuse(fmt.Sprintf("repositories[%d]", i), "it is never reached, since repositories[%d] matches all the same clusters: put the narrower selector first", j)
	}
	return all
}

func (c repositoryConfig) read(e *entry, getenv func(string) string) (r fleet.Repository) {
	if strings.Contains(c.Name, ":") { // a name is stored and shown, so it must not be a URL, which may hold a token
		e.refuse("name", "the name of a repository has no :")
	}
	r.Name, r.Forge, r.Merge = e.name(c.Name), value(e, "type", c.Type, oneOf("type of repository", fleet.Forges)), c.Merge
	r.URL = value(e, "url", c.URL, func(typed string) (string, error) { return forge.ParseURL(r.Forge, typed) })
	r.APIURL = value(e, "apiUrl", c.APIURL, parseAPIURL)
	r.Branch, r.Path = value(e, "branch", c.Branch, parseBranch), value(e, "path", c.Path, parseFolder)
	r.Selector, r.CA = value(e, "selector", c.Selector, parseSelector), value(e, "caFile", c.CAFile, readCA)

	switch hasToken, hasApp := isGiven(c.TokenFromEnv), isGiven(c.AppID+c.PrivateKeyFromEnv+c.PrivateKeyFile); {
	case hasApp && r.Forge != fleet.GitHub:
		e.refuse("appId", "only the type github signs in as an app: give tokenFromEnv instead")
	case hasApp && hasToken:
		e.refuse("tokenFromEnv", "give either a token or an app, not both")
	case hasApp:
		r.App = c.app(e, getenv)
	case hasToken:
		r.Token = secretValue(e, "token", "", c.TokenFromEnv, getenv, parseToken)
	default:
		e.refuse("tokenFromEnv", "name the environment variable that holds a token, or on GitHub give appId and its private key")
	}
	return r
}

func isGiven(typed string) bool { return strings.TrimSpace(typed) != "" }

// parseAPIURL never quotes the URL, which may hold a token.
func parseAPIURL(typed string) (string, error) {
	text := strings.TrimSpace(typed)
	if text == "" {
		return "", nil
	}
	switch u, err := url.Parse(text); {
	case err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || u.User != nil || strings.ContainsAny(text, "?# "):
		return "", errors.New("it must be the base URL of the forge's API: https://, a host and any path, with no password, query or space")
	case u.Scheme == "http" && !fleet.IsLoopback(strings.ToLower(u.Hostname())):
		return "", errors.New("it must start with https://, since a token is sent over http:// on loopback only")
	default:
		u.Host = strings.ToLower(u.Host)
		return strings.TrimRight(u.String(), "/"), nil
	}
}

// appID matches the ID of a GitHub App, which is a number, or its client ID.
var appID = regexp.MustCompile(`^([1-9][0-9]{0,18}|Iv[A-Za-z0-9.]{1,38})$`)

func (c repositoryConfig) app(e *entry, getenv func(string) string) (app fleet.GitHubApp) {
	if app.ID = strings.TrimSpace(c.AppID); !appID.MatchString(app.ID) {
		e.refuse("appId", "it must be the App ID or the Client ID from the app's settings on GitHub")
	}
	switch {
	case isGiven(c.PrivateKeyFromEnv) == isGiven(c.PrivateKeyFile):
		e.refuse("privateKeyFile", "give exactly one of privateKeyFile and privateKeyFromEnv")
	case isGiven(c.PrivateKeyFile):
		app.PrivateKey = value(e, "privateKeyFile", c.PrivateKeyFile, readPrivateKey)
	default:
		app.PrivateKey = secretValue(e, "privateKey", "", c.PrivateKeyFromEnv, getenv, forge.ParsePrivateKey)
	}
	return app
}

// readPrivateKey never quotes the path, which may be the key itself.
func readPrivateKey(typed string) (fleet.BearerToken, error) {
	if strings.Contains(typed, "-----BEGIN") {
		return "", errors.New("it must be the path of a file, not a key")
	}
	text, err := readFile(strings.TrimSpace(typed))
	if err != nil {
		return "", fmt.Errorf("the file cannot be read: %w", cmp.Or(errors.Unwrap(err), err))
	}
	return forge.ParsePrivateKey(string(input.Text(text)))
}

// notInBranch matches what git check-ref-format refuses in the name of a branch, but for spaces and control characters.
var notInBranch = regexp.MustCompile(`[~^:?*\[\\]|\.\.|@\{|//|^[-/.]|/\.|[/.]$|\.lock(/|$)|^(@|HEAD)$`)

func parseBranch(typed string) (string, error) {
	if !isGiven(typed) {
		return defaultBranch, nil
	}
	branch := strings.TrimPrefix(strings.TrimSpace(typed), "refs/heads/")
	if branch == "" || len(branch) > maxGitName || notInBranch.MatchString(branch) || strings.Contains(branch, " ") || !display.IsPrintable(branch) {
		return "", fmt.Errorf("it must be the name of a Git branch such as main, in at most %d bytes, not %q", maxGitName, display.Sanitize(typed))
	}
	return branch, nil
}

// parseFolder returns a path from the repository's root with no slash at either end, or "" for the root.
func parseFolder(typed string) (string, error) {
	folder := strings.ReplaceAll(strings.TrimSpace(typed), `\`, "/")
	switch {
	case slices.Contains(strings.Split(folder, "/"), ".."):
		return "", errors.New("it must be a folder from the repository's root, and .. is not allowed")
	case strings.ContainsAny(folder, "*?"):
		return "", errors.New("it must be one folder, not a pattern: everything below it is searched")
	case len(folder) > maxGitName || strings.Contains(folder, ":/") || !display.IsPrintable(folder):
		return "", fmt.Errorf("it must be a folder of the repository such as clusters/prod, in at most %d bytes", maxGitName)
	}
	return strings.TrimPrefix(path.Clean("/"+folder), "/"), nil
}
