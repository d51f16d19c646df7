package forgesim

import (
	"cmp"
	"net/http"
	"path"
	"slices"
	"strings"

	"slipway/internal/sandbox/sim"
)

func (gitlab) commit(c *commit) object {
	title, _, _ := strings.Cut(c.message, "\n")
	return object{"id": c.id, "short_id": c.id[:8], "title": title, "message": c.message, "parent_ids": append([]string{}, c.parents...)}
}

func (g gitlab) getBranch(c call) answer {
	name := c.PathValue("branch")
	if g.branches[name] == nil {
		return gitlabNotFound("Branch")
	}
	protected := g.protected(name)
	return ok(object{
		"name": name, "commit": g.commit(g.branches[name]), "default": name == Branch, "protected": protected,
		"can_push": g.settings.Role >= Writer && !protected, "developers_can_push": false, "developers_can_merge": protected,
	})
}

func (g gitlab) removeBranch(c call) answer {
	name := c.PathValue("branch")
	switch {
	case g.branches[name] == nil:
		return gitlabNotFound("Branch")
	case name == Branch || g.protected(name):
		return gitlabStatus(http.StatusForbidden)
	}
	g.deleteBranch(name)
	return answer{status: http.StatusNoContent}
}

// listTree gives no sizes, and lists folders before files.
func (g gitlab) listTree(c call) answer {
	at := g.resolve(c.query("ref"))
	if at == nil {
		return gitlabNotFound("Tree")
	}
	id, found := g.subtree(at.tree, c.query("path"))
	if !found {
		return gitlabNotFound("invalid revision or path")
	}
	entries := g.trees[id]
	if c.query("recursive") == "true" {
		entries = g.walk(id)
	}
	names := entries.paths()
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(entries[b].objectType(), entries[a].objectType()) })
	render := func(name string) object {
		e := entries[name]
		return object{"id": e.id, "name": path.Base(name), "path": path.Join(c.query("path"), name), "type": e.objectType(), "mode": e.mode}
	}
	if c.query("pagination") != "keyset" {
		return ok(page(g.Forge, c, names, render))
	}
	// The token is opaque to clients, and a keyset page has no headers but the link.
	names = names[slices.Index(names, c.query("page_token"))+1:]
	if size := g.settings.PageSize; len(names) > size {
		names = names[:size]
		query := c.URL.Query()
		query.Set("page_token", names[size-1])
		c.header.Set("Link", "<"+g.origin+c.URL.EscapedPath()+"?"+query.Encode()+`>; rel="next"`)
	}
	return ok(append([]object{}, sim.Map(names, render)...))
}

func (g gitlab) getRawBlob(c call) answer {
	content, found := g.blobs[c.PathValue("sha")]
	if !found {
		return gitlabNotFound("Blob")
	}
	return ok(content)
}

func (g gitlab) getArchive(c call) answer {
	at, within := g.resolve(c.query("sha")), strings.Trim(c.query("path"), "/")
	if at == nil {
		return gitlabNotFound("File")
	}
	top := "fleet-" + cmp.Or(c.query("sha"), Branch) + "-" + at.id
	if within != "" {
		top += "-" + within
	}
	c.header.Set("Content-Type", "application/octet-stream")
	return ok(g.archive(at, strings.ReplaceAll(top, "/", "-"), within))
}

type gitlabCommitRequest struct {
	Branch      string
	Message     string `json:"commit_message"`
	StartBranch string `json:"start_branch"`
	StartSHA    string `json:"start_sha"`
	Force       bool
	Actions     []action
}

type action struct {
	encoded
	Action string
	Path   string `json:"file_path"`
}

func (g gitlab) createCommit(_ call, r gitlabCommitRequest) answer {
	refuse := func(message string) answer { return gitlabError(http.StatusBadRequest, message) }
	start := cmp.Or(r.StartSHA, r.StartBranch, r.Branch)
	parent, exists := g.resolve(start), g.branches[r.Branch] != nil
	switch {
	case r.Branch == "":
		return missingParameter("branch")
	case r.Message == "":
		return missingParameter("commit_message")
	case g.protected(r.Branch):
		return gitlabError(http.StatusForbidden, "403 Forbidden - You are not allowed to push into this branch")
	case r.StartSHA != "" && r.StartBranch != "":
		return refuse("You can't pass both start_branch and start_sha")
	case r.StartSHA != "" && g.commits[r.StartSHA] == nil:
		return refuse("Cannot find start_sha '" + r.StartSHA + "'")
	case parent == nil:
		return refuse("You can only create or edit files when you are on a branch")
	case exists && start != r.Branch && !r.Force:
		return refuse("A branch called '" + r.Branch + "' already exists. Switch to that branch in order to make changes")
	case !exists && !g.canCreate(r.Branch):
		return refuse("Something went wrong when we tried to create '" + r.Branch + "' for you: Branch name is invalid")
	}
	files := g.files(parent.tree)
	for _, a := range r.Actions {
		if message := g.act(a, files); message != "" {
			return refuse(message)
		}
	}
	g.setBranch(r.Branch, g.putCommit(g.putTree(files), r.Message, parent.id))
	return created(g.commit(g.branches[r.Branch]))
}

// act makes one action of a commit, or returns why it cannot.
func (g gitlab) act(a action, files listing) (refusal string) {
	content, err := a.decode()
	switch old, exists := files[a.Path]; {
	case err != nil:
		return "The content is not valid Base64"
	case !validPath(a.Path):
		return "Path cannot include directory traversal"
	case a.Action == "create" && exists:
		return "A file with this name already exists"
	case a.Action != "create" && !exists:
		return "A file with this name doesn't exist"
	case a.Action == "create" || a.Action == "update":
		files[a.Path] = entry{cmp.Or(old.mode, Regular), g.putBlob(content)}
	case a.Action == "delete":
		delete(files, a.Path)
	default:
		return "The sandbox does not know the action " + a.Action
	}
	return ""
}
