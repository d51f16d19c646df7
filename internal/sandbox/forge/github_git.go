package forgesim

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"slipway/internal/sandbox/sim"
)

func (g github) ref(branch string) object {
	return object{"ref": "refs/heads/" + branch, "object": object{"type": "commit", "sha": g.branches[branch].id}}
}

func (g github) getRef(c call) answer {
	if g.branches[c.PathValue("branch")] == nil {
		return githubNotFound
	}
	return ok(g.ref(c.PathValue("branch")))
}

type refRequest struct {
	Ref, SHA string
	Force    bool
}

func (g github) createRef(_ call, r refRequest) answer {
	name, isBranch := strings.CutPrefix(r.Ref, "refs/heads/")
	switch {
	case g.commits[r.SHA] == nil:
		return unprocessable("Object does not exist")
	case g.branches[name] != nil:
		return unprocessable("Reference already exists")
	case !isBranch || badBranchName.MatchString(name):
		return unprocessable(r.Ref + " is not a valid ref name.")
	case !g.canCreate(name):
		return unprocessable("Reference update failed")
	case g.protected(name):
		return unprocessable("Repository rule violations found\n\nCannot create ref due to creations being restricted.\n\n")
	}
	g.setBranch(name, g.commits[r.SHA])
	return created(g.ref(name))
}

func (g github) updateRef(c call, r refRequest) answer {
	name := c.PathValue("branch")
	switch {
	case g.branches[name] == nil:
		return unprocessable("Reference does not exist")
	case g.commits[r.SHA] == nil:
		return unprocessable("Object does not exist")
	case g.protected(name):
		return unprocessable("Protected branch update failed for refs/heads/" + name + ".")
	case !r.Force && !g.descends(g.commits[r.SHA], g.branches[name]):
		return unprocessable("Update is not a fast forward")
	}
	g.setBranch(name, g.commits[r.SHA])
	return ok(g.ref(name))
}

func (g github) deleteRef(c call) answer {
	name := c.PathValue("branch")
	switch {
	case g.branches[name] == nil:
		return unprocessable("Reference does not exist")
	case name == Branch:
		return unprocessable("Cannot delete the default branch")
	case g.protected(name):
		return unprocessable("Cannot delete this protected branch")
	}
	g.deleteBranch(name)
	return answer{status: http.StatusNoContent}
}

func (github) commit(c *commit) object {
	parents := sim.Map(c.parents, func(id string) object { return object{"sha": id} })
	return object{"sha": c.id, "message": c.message, "tree": object{"sha": c.tree}, "parents": append([]object{}, parents...)}
}

func (g github) getCommit(c call) answer {
	if found := g.commits[c.PathValue("sha")]; found != nil {
		return ok(g.commit(found))
	}
	return githubNotFound
}

type commitRequest struct {
	Message, Tree string
	Parents       []string
}

func (g github) createCommit(_ call, r commitRequest) answer {
	switch {
	case r.Message == "":
		return unprocessable("Invalid request.\n\n\"message\" wasn't supplied.")
	case g.trees[r.Tree] == nil:
		return unprocessable("Tree SHA does not exist")
	case slices.ContainsFunc(r.Parents, func(id string) bool { return g.commits[id] == nil }):
		return unprocessable("Parent SHA does not exist or is not a commit object")
	}
	return created(g.commit(g.putCommit(r.Tree, r.Message, r.Parents...)))
}

// findTree takes the ID of a tree, or a commit or branch with an optional ":path".
func (g github) findTree(name string) (id string, found bool) {
	id, within, _ := strings.Cut(name, ":")
	if c := g.resolve(id); c != nil {
		id = c.tree
	}
	return g.subtree(id, within)
}

func (g github) tree(id string, recursive bool) object {
	entries := g.trees[id]
	paths := entries.paths()
	if recursive {
		entries = g.walk(id)
		paths = entries.paths()[:min(len(entries), g.settings.TreeLimit)]
	}
	return object{"sha": id, "truncated": len(paths) < len(entries), "tree": append([]object{}, sim.Map(paths, func(path string) object {
		e := entries[path]
		item := object{"path": path, "mode": e.mode, "type": e.objectType(), "sha": e.id}
		if e.mode != folder {
			item["size"] = len(g.blobs[e.id])
		}
		return item
	})...)}
}

func (g github) getTree(c call) answer {
	id, found := g.findTree(c.PathValue("tree"))
	if !found {
		return githubNotFound
	}
	return ok(g.tree(id, c.URL.Query().Has("recursive"))) // even recursive=false recurses
}

type treeRequest struct {
	BaseTree string `json:"base_tree"`
	Tree     []struct {
		Path    string
		Mode    Mode
		SHA     json.RawMessage // null deletes the file
		Content *string
	}
}

func (g github) createTree(_ call, r treeRequest) answer {
	files := listing{}
	if r.BaseTree != "" {
		base, found := g.findTree(r.BaseTree)
		if !found {
			return unprocessable("base_tree is not a valid tree oid")
		}
		files = g.files(base)
	}
	for _, e := range r.Tree {
		id := strings.Trim(string(e.SHA), `"`)
		switch _, known := g.blobs[id]; {
		case !validPath(e.Path):
			return unprocessable("tree.path contains a malformed path component")
		case !slices.Contains([]Mode{Regular, Executable, Symlink}, e.Mode):
			return unprocessable("Must supply a valid tree.mode")
		case (e.Content == nil) == (e.SHA == nil):
			return unprocessable("Must supply either tree.sha or tree.content. Request will be rejected if both are present.")
		case e.Content != nil:
			files[e.Path] = entry{e.Mode, g.putBlob([]byte(*e.Content))}
		case id == "null":
			delete(files, e.Path)
		case !known:
			return unprocessable("tree.sha " + id + " is not a valid blob")
		default:
			files[e.Path] = entry{e.Mode, id}
		}
	}
	return created(g.tree(g.putTree(files), false))
}

func (g github) getBlob(c call) answer {
	content, found := g.blobs[c.PathValue("sha")]
	if !found {
		return githubNotFound
	}
	if strings.Contains(c.Header.Get("Accept"), ".raw") {
		return ok(content)
	}
	var wrapped strings.Builder
	for line := range slices.Chunk(content, 45) { // 60 characters
		wrapped.WriteString(base64.StdEncoding.EncodeToString(line) + "\n")
	}
	return ok(object{"sha": c.PathValue("sha"), "size": len(content), "encoding": "base64", "content": wrapped.String()})
}

func (g github) createBlob(_ call, r encoded) answer {
	content, err := r.decode()
	if err != nil {
		return unprocessable("content is not valid Base64")
	}
	return created(object{"sha": g.putBlob(content)})
}

// getTarball redirects to another server, with a link that needs no other credential.
func (g github) getTarball(c call) answer {
	found := g.resolve(c.PathValue("ref"))
	if found == nil {
		return githubNotFound
	}
	c.header.Set("Location", g.downloads+"/codeload/"+g.fullName+"/legacy.tar.gz/"+found.id+"?token="+g.downloadToken(found))
	return answer{status: http.StatusFound}
}

func (g github) downloadToken(c *commit) string {
	return fmt.Sprintf("%X", sha256.Sum256([]byte(g.token+c.id)))
}

func (g github) download(c call) answer {
	found := g.commits[path.Base(c.URL.Path)]
	if found == nil || c.query("token") != g.downloadToken(found) {
		return answer{http.StatusNotFound, []byte("404: Not Found")}
	}
	c.header.Set("Content-Type", "application/x-gzip")
	return ok(g.archive(found, strings.ReplaceAll(g.fullName, "/", "-")+"-"+found.id, ""))
}
