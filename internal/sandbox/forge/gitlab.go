package forgesim

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
)

const (
	gitlabAPI = "/api/v4"
	projectID = 1
)

type gitlab struct{ *Forge }

func (g gitlab) route(mux *http.ServeMux) {
	for route, handle := range map[string]func(call) answer{
		"GET ":                                 g.getProject,
		"GET /repository/branches/{branch}":    g.getBranch,
		"DELETE /repository/branches/{branch}": g.removeBranch,
		"GET /repository/tree":                 g.listTree,
		"GET /repository/blobs/{sha}/raw":      g.getRawBlob,
		"GET /repository/archive":              g.getArchive,
		"GET /repository/archive.tar.gz":       g.getArchive,
		"POST /repository/commits":             withBody(g.createCommit),
		"GET /merge_requests":                  g.listMergeRequests,
		"POST /merge_requests":                 withBody(g.createMergeRequest),
		"GET /merge_requests/{number}":         g.onPull(g.getMergeRequest),
		"PUT /merge_requests/{number}":         g.onPull(g.updateMergeRequest),
		"PUT /merge_requests/{number}/merge":   g.onPull(g.acceptMergeRequest),
		"POST /merge_requests/{number}/notes":  g.onPull(g.createNote),
	} {
		method, path, _ := strings.Cut(route, " ")
		mux.Handle(method+" "+gitlabAPI+"/projects/{project}"+path, g.serve(g.authenticated(g.inProject(handle))))
	}
	mux.Handle("GET "+gitlabAPI+"/personal_access_tokens/self", g.serve(g.authenticated(g.getToken)))
	mux.Handle("/", g.serve(func(call) answer { return answer{http.StatusNotFound, object{"error": "404 Not Found"}} }))
}

// gitlabError has a message that is a string, a list of them, or lists by field.
func gitlabError[T string | []string | map[string][]string](status int, message T) answer {
	return answer{status, object{"message": message}}
}

func gitlabStatus(status int) answer {
	return gitlabError(status, fmt.Sprint(status, " ", http.StatusText(status)))
}

func gitlabNotFound(what string) answer {
	return gitlabError(http.StatusNotFound, "404 "+what+" Not Found")
}

func missingParameter(name string) answer {
	return answer{http.StatusBadRequest, object{"error": name + " is missing"}}
}

func gitlabToken(c call) string { return cmp.Or(c.Header.Get("Private-Token"), bearer(c)) }

func (g gitlab) authenticated(handle func(call) answer) func(call) answer {
	return func(c call) answer {
		switch token := gitlabToken(c); {
		case g.quota.exceeded():
			c.header.Set("RateLimit-Limit", "2000")
			c.header.Set("RateLimit-Remaining", "0")
			c.header.Set("RateLimit-Reset", g.quota.reset())
			c.header.Set("Retry-After", g.quota.retryAfter())
			return answer{http.StatusTooManyRequests, []byte("Retry later\n")}
		case token != "" && !g.accepts(token):
			return gitlabStatus(http.StatusUnauthorized)
		case c.Method != http.MethodGet && g.settings.ReadOnlyToken:
			return answer{http.StatusForbidden, object{
				"error": "insufficient_scope", "error_description": "The request requires higher privileges than provided by the access token.", "scope": "api",
			}}
		}
		return handle(c)
	}
}

func (g gitlab) inProject(handle func(call) answer) func(call) answer {
	return func(c call) answer {
		switch project := c.PathValue("project"); {
		case gitlabToken(c) == "" || g.settings.Role == Stranger || project != fmt.Sprint(projectID) && !strings.EqualFold(project, g.fullName):
			return gitlabNotFound("Project")
		case c.Method != http.MethodGet && g.settings.Role == Reader:
			return gitlabStatus(http.StatusForbidden)
		}
		return handle(c)
	}
}

func (g gitlab) getToken(c call) answer {
	if gitlabToken(c) == "" {
		return gitlabStatus(http.StatusUnauthorized)
	}
	scope := "api"
	if g.settings.ReadOnlyToken {
		scope = "read_api"
	}
	return ok(object{"id": 1, "name": "slipway", "active": true, "revoked": false, "scopes": []string{scope}})
}

func (g gitlab) getProject(call) answer {
	rules, _ := g.protection(Branch)
	method, squash := "merge", "default_off"
	switch g.settings.MergeMethods[0] {
	case "squash":
		squash = "always"
	case "rebase":
		method = "ff"
	}
	// The role comes from the group, as it often does: Reporter, Developer or Maintainer.
	access := object{"access_level": map[Role]int{Reader: 20, Writer: 30, Admin: 40}[g.settings.Role]}
	return ok(object{
		"id": projectID, "path_with_namespace": g.fullName, "web_url": g.url(), "visibility": "private", "archived": false,
		"default_branch": Branch, "permissions": object{"project_access": nil, "group_access": access},
		"merge_method": method, "squash_option": squash,
		"merge_requests_enabled": true, "merge_requests_access_level": "enabled", "can_create_merge_request_in": g.settings.Role >= Writer,
		"only_allow_merge_if_pipeline_succeeds": len(rules.Checks) > 0,
	})
}
