package forgesim

import (
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// githubAPI is where GitHub Enterprise Server has its API.
const githubAPI = "/api/v3"

type github struct{ *Forge }

func (g github) route(mux *http.ServeMux) {
	for route, handle := range map[string]func(call) answer{
		"GET ":                               g.getRepository,
		"GET /git/ref/heads/{branch...}":     g.getRef,
		"POST /git/refs":                     withBody(g.createRef),
		"PATCH /git/refs/heads/{branch...}":  withBody(g.updateRef),
		"DELETE /git/refs/heads/{branch...}": g.deleteRef,
		"GET /git/commits/{sha}":             g.getCommit,
		"POST /git/commits":                  withBody(g.createCommit),
		"GET /git/trees/{tree...}":           g.getTree,
		"POST /git/trees":                    withBody(g.createTree),
		"GET /git/blobs/{sha}":               g.getBlob,
		"POST /git/blobs":                    withBody(g.createBlob),
		"GET /tarball/{ref...}":              g.getTarball,
		"GET /rules/branches/{branch...}":    g.listRules,
		"GET /pulls":                         g.listPulls,
		"POST /pulls":                        withBody(g.createPull),
		"GET /pulls/{number}":                g.onPull(g.getPull),
		"PATCH /pulls/{number}":              g.onPull(g.updatePull),
		"PUT /pulls/{number}/merge":          g.onPull(g.mergePull),
		"POST /issues/{number}/comments":     g.onPull(g.createComment),
		"GET /commits/{ref}/check-runs":      g.listCheckRuns,
		"GET /commits/{ref}/status":          g.getCombinedStatus,
	} {
		method, below, _ := strings.Cut(route, " ")
		mux.Handle(method+" "+githubAPI+"/repos/{owner}/{repo}"+below, g.serve(g.admitted(handle)))
	}
	mux.Handle("GET "+githubAPI+"/repos/{owner}/{repo}/installation", g.serve(g.asApp(g.getInstallation)))
	mux.Handle("POST "+githubAPI+"/app/installations/{id}/access_tokens", g.serve(g.asApp(withBody(g.createInstallationToken))))
	mux.Handle("/", g.serve(func(call) answer { return githubNotFound }))
}

func githubError(status int, message string) answer {
	return answer{status, object{"message": message, "documentation_url": "https://docs.github.com/rest", "status": strconv.Itoa(status)}}
}

func unprocessable(message string) answer {
	return githubError(http.StatusUnprocessableEntity, message)
}

func validationFailed(detail object) answer {
	return answer{http.StatusUnprocessableEntity, object{"message": "Validation Failed", "errors": []object{detail}, "status": "422"}}
}

var githubNotFound = githubError(http.StatusNotFound, "Not Found")

// bearer returns the credential of an Authorization header, under either of the schemes that GitHub takes.
func bearer(c call) string {
	return strings.TrimPrefix(strings.TrimPrefix(c.Header.Get("Authorization"), "Bearer "), "token ")
}

func isInstallation(c call) bool { return strings.HasPrefix(bearer(c), installationPrefix) }

func (g github) isNamedBy(c call) bool {
	return strings.EqualFold(c.PathValue("owner")+"/"+c.PathValue("repo"), g.fullName)
}

func (g github) admitted(handle func(call) answer) func(call) answer {
	return func(c call) answer {
		c.header.Set("X-RateLimit-Limit", "5000")
		c.header.Set("X-RateLimit-Remaining", "4999")
		c.header.Set("X-RateLimit-Reset", strconv.FormatInt(time.Now().Add(time.Hour).Unix(), 10))
		c.header.Set("X-RateLimit-Resource", "core")
		switch {
		case bearer(c) != "" && !g.accepts(bearer(c)):
			return githubError(http.StatusUnauthorized, "Bad credentials")
		case g.quota.exceeded():
			return g.rateLimited(c)
		case bearer(c) == "" || g.settings.Role == Stranger || !g.isNamedBy(c):
			return githubNotFound
		case c.Method != http.MethodGet && g.readOnly() && isInstallation(c):
			return githubError(http.StatusForbidden, "Resource not accessible by integration")
		case c.Method != http.MethodGet && g.readOnly():
			return githubError(http.StatusForbidden, "Resource not accessible by personal access token")
		}
		return handle(c)
	}
}

func (g github) rateLimited(c call) answer {
	const docs = "https://docs.github.com/rest/overview/rate-limits-for-the-rest-api"
	if g.quota.limit == Secondary {
		c.header.Set("Retry-After", g.quota.retryAfter())
		return answer{http.StatusForbidden, object{
			"message":           "You have exceeded a secondary rate limit. Please wait a few minutes before you try again.",
			"documentation_url": docs + "#about-secondary-rate-limits",
		}}
	}
	c.header.Set("X-RateLimit-Remaining", "0")
	c.header.Set("X-RateLimit-Reset", g.quota.reset())
	return answer{http.StatusForbidden, object{"message": "API rate limit exceeded for user ID 1.", "documentation_url": docs}}
}

func (g github) owner() string { return path.Dir(g.fullName) }

func (g github) getRepository(c call) answer {
	// The permissions are a user's, so an installation has none of them, whatever it may do.
	has := func(role Role) bool { return g.settings.Role >= role && !isInstallation(c) }
	allows := func(method string) bool { return slices.Contains(g.settings.MergeMethods, method) }
	return ok(object{
		"id": 1, "name": "fleet", "full_name": g.fullName, "owner": object{"login": g.owner()}, "html_url": g.url(),
		"private": true, "archived": false, "default_branch": Branch,
		"permissions":        object{"pull": has(Reader), "push": has(Writer), "admin": has(Admin)},
		"allow_merge_commit": allows("merge"), "allow_squash_merge": allows("squash"), "allow_rebase_merge": allows("rebase"),
	})
}

func (g github) listRules(c call) answer {
	var rules []string
	if p, _ := g.protection(c.PathValue("branch")); p.Queue {
		rules = []string{"deletion", "non_fast_forward", "merge_queue"}
	}
	return ok(page(g.Forge, c, rules, func(rule string) object { return object{"type": rule, "ruleset_id": 1} }))
}
