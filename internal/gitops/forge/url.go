package forge

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

var (
	segment  = regexp.MustCompile(`^[\w.~+-]+$`)
	hostPort = regexp.MustCompile(`^([\w.-]+|\[[[:xdigit:]:.]+\])(:\d+)?$`)
	ending   = regexp.MustCompile(`(?i)(\.git|/)+$`)
	// giteaPages are what follows OWNER/NAME in the address of a page. Only their names tell them from a sub-path.
	giteaPages = []string{"src", "raw", "tree", "blob", "pulls", "issues", "commit", "commits", "branches", "settings"}
)

// ParseURL cleans a repository's web address as people paste it. No error repeats the address, which may hold a credential.
func ParseURL(f fleet.Forge, typed string) (string, error) {
	example := map[fleet.Forge]string{
		fleet.GitHub: "https://github.com/OWNER/NAME",
		fleet.GitLab: "https://gitlab.com/GROUP/NAME",
		fleet.Gitea:  "https://gitea.example.com/OWNER/NAME",
	}[f]
	refuse := func(problem string) (string, error) {
		return "", fault.Errorf(fault.Invalid, "%s; use the repository's web address, as in %s", problem, example)
	}

	typed = strings.TrimSpace(typed)
	scheme, _, hasScheme := strings.Cut(strings.ToLower(typed), "://")
	u, err := url.Parse(typed)
	switch {
	case strings.Contains(scheme, "ssh") && hasScheme, strings.Contains(scheme, "@") && !hasScheme:
		return refuse("the URL is for SSH, and Slipway calls the forge's API")
	case !hasScheme, scheme != "https" && scheme != "http":
		return refuse("the URL must start with https://")
	case err != nil, !hostPort.MatchString(u.Host):
		return refuse("the URL is not valid")
	case u.User != nil:
		return refuse("the URL holds a user name or a credential, which everyone who reads a plan would see")
	case strings.ContainsAny(typed, "?#"):
		return refuse("the URL has a query or a fragment")
	case scheme == "http" && !fleet.IsLoopback(strings.ToLower(u.Hostname())):
		return refuse("the URL must start with https://, since http would expose the token")
	}

	segments := strings.FieldsFunc(ending.ReplaceAllString(u.Path, ""), func(r rune) bool { return r == '/' })
	switch {
	case len(segments) < 2:
		return refuse("the URL names no repository")
	case isPage(f, segments):
		return refuse("the URL names a page inside the repository, and a branch or a folder goes in branch or path")
	case slices.ContainsFunc(segments, func(s string) bool { return !segment.MatchString(s) || s == "." || s == ".." }):
		return refuse("the URL has a character that no repository's name can have")
	}

	host := strings.TrimSuffix(strings.ToLower(u.Host), map[string]string{"http": ":80", "https": ":443"}[scheme])
	if host == "www.github.com" || host == "www.gitlab.com" {
		host = strings.TrimPrefix(host, "www.")
	}
	return scheme + "://" + host + "/" + strings.Join(segments, "/"), nil
}

// isPage reports whether a path goes on past the repository's name.
func isPage(f fleet.Forge, segments []string) bool {
	rest := segments[2:]
	switch f {
	case fleet.GitLab: // which reserves these names, so no group or project has them
		return slices.ContainsFunc(rest, func(s string) bool { return s == "-" || s == "tree" || s == "blob" })
	case fleet.Gitea:
		return slices.ContainsFunc(rest, func(s string) bool { return slices.Contains(giteaPages, s) })
	default:
		return len(rest) > 0
	}
}
