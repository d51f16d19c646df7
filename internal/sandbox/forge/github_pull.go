package forgesim

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"slipway/internal/fleet"
	"slipway/internal/sandbox/sim"
)

// githubPullRequest is the body of any request about a pull request.
type githubPullRequest struct {
	Title, Body, Head, Base, State, SHA string
	MergeMethod                         string `json:"merge_method"`
}

func (g github) onPull(handle func(*pull, githubPullRequest) answer) func(call) answer {
	return onPull(g.Forge, githubNotFound, handle)
}

func githubState(p *pull) string {
	if p.isOpen() {
		return "open"
	}
	return "closed"
}

func (g github) headOwner(p *pull) string {
	if p.fromFork {
		return "contributor"
	}
	return g.owner()
}

// listedPull lacks what only a single pull request has, such as merged and mergeable.
func (g github) listedPull(p *pull) object {
	end := func(owner, branch string, c *commit) object {
		repository := object{"id": 1 + sim.Count(owner != g.owner()), "full_name": owner + "/fleet"}
		return object{"label": owner + ":" + branch, "ref": branch, "sha": c.id, "user": object{"login": owner}, "repo": repository}
	}
	// Until the merge, this is the ID of a test merge, which is on no branch.
	mergeCommit := objectID("commit", []byte("test merge of "+p.head.id))
	if p.mergeCommit != nil {
		mergeCommit = p.mergeCommit.id
	}
	return object{
		"id": 1000 + p.number, "number": p.number, "html_url": g.pullURL(p), "state": githubState(p), "draft": false,
		"title": p.title, "body": p.body, "user": object{"login": Bot},
		"head": end(g.headOwner(p), p.branch, p.head), "base": end(g.owner(), p.base, p.start), "merge_commit_sha": mergeCommit,
		"created_at": timestamp(p.openedAt), "closed_at": timestamp(p.closedAt), "merged_at": orNull(p.mergeCommit != nil, timestamp(p.closedAt)),
	}
}

func (g github) wholePull(p *pull) object {
	known, checks := g.knownObstacle(p), summary(g.checks[p.head])
	state := map[obstacle]string{none: "clean", untested: "unknown", conflict: "dirty", needsChecks: "blocked", needsApproval: "blocked"}[known]
	if known == none && (checks == fleet.ChecksPending || checks == fleet.ChecksFailing) {
		state = "unstable"
	}
	whole := g.listedPull(p)
	whole["mergeable"], whole["mergeable_state"] = orNull(known != untested, known != conflict), state
	whole["merged"], whole["merged_by"] = p.mergeCommit != nil, orNull(p.mergeCommit != nil, object{"login": p.mergedBy})
	return whole
}

func (g github) listPulls(c call) answer {
	state, head := cmp.Or(c.query("state"), "open"), c.query("head")
	found := sim.Filter(g.pulls, func(p *pull) bool {
		owner, branch, qualified := strings.Cut(head, ":") // GitHub ignores a head without its owner
		return (state == "all" || state == githubState(p)) && cmp.Or(c.query("base"), p.base) == p.base &&
			(!qualified || strings.EqualFold(owner, g.headOwner(p)) && branch == p.branch)
	})
	if c.query("direction") != "asc" {
		slices.Reverse(found)
	}
	return ok(page(g.Forge, c, found, g.listedPull))
}

func (g github) createPull(_ call, r githubPullRequest) answer {
	field := func(name, code string) answer {
		return validationFailed(object{"resource": "PullRequest", "field": name, "code": code})
	}
	custom := func(message string) answer {
		return validationFailed(object{"resource": "PullRequest", "code": "custom", "message": message})
	}
	branch := r.Head[strings.Index(r.Head, ":")+1:]
	switch head, base := g.branches[branch], g.branches[r.Base]; {
	case r.Title == "":
		return field("title", "missing_field")
	case base == nil:
		return field("base", "invalid")
	case head == nil:
		return field("head", "invalid")
	case utf8.RuneCountInString(r.Title) > 256:
		return custom("title is too long (maximum is 256 characters)")
	case utf8.RuneCountInString(r.Body) > 65536:
		return custom("body is too long (maximum is 65536 characters)")
	case g.openBetween(branch, r.Base) != nil:
		return custom("A pull request already exists for " + g.owner() + ":" + branch + ".")
	case g.descends(base, head):
		return custom("No commits between " + r.Base + " and " + branch)
	case g.mergeBase(base, head) == nil:
		return custom("The " + branch + " branch has no history in common with " + r.Base)
	default:
		return created(g.wholePull(g.open(&pull{title: r.Title, body: r.Body, branch: branch, base: r.Base, head: head})))
	}
}

func (g github) getPull(p *pull, _ githubPullRequest) answer {
	defer g.testMerge(p)
	return ok(g.wholePull(p))
}

func (g github) updatePull(p *pull, r githubPullRequest) answer {
	switch {
	case r.State == "closed" && p.isOpen():
		p.close()
	case r.State == "open" && !p.isOpen() && g.reopen(p) != nil:
		return validationFailed(object{"resource": "PullRequest", "field": "state", "code": "custom", "message": "state cannot be changed."})
	}
	p.title, p.body = cmp.Or(r.Title, p.title), cmp.Or(r.Body, p.body)
	return ok(g.wholePull(p))
}

func (g github) mergePull(p *pull, r githubPullRequest) answer {
	refuse := func(message string) answer { return githubError(http.StatusMethodNotAllowed, message) }
	method := cmp.Or(r.MergeMethod, "merge")
	switch found := g.obstacle(p); {
	case !p.isOpen() || found == conflict:
		return refuse("Pull Request is not mergeable")
	case r.SHA != "" && r.SHA != p.head.id:
		return githubError(http.StatusConflict, "Head branch was modified. Review and try the merge again.")
	case !slices.Contains(g.settings.MergeMethods, method):
		return refuse(map[string]string{"merge": "Merge commits", "squash": "Squash merges", "rebase": "Rebase merges"}[method] + " are not allowed on this repository.")
	case g.settings.Role == Admin: // protections do not bind admins, unless the repository says so
	case found == needsApproval:
		return refuse("At least 1 approving review is required by reviewers with write access.")
	case found != none:
		return refuse("Required status checks are expected.")
	}
	sim.Must(0, g.merge(p, method, Bot))
	return ok(object{"sha": p.mergeCommit.id, "merged": true, "message": "Pull Request successfully merged"})
}

func (github) createComment(p *pull, r githubPullRequest) answer {
	if r.Body == "" {
		return validationFailed(object{"resource": "IssueComment", "field": "body", "code": "missing_field"})
	}
	p.comments = append(p.comments, r.Body)
	return created(object{"id": len(p.comments), "body": r.Body, "user": object{"login": Bot}})
}

var githubCheckStates = map[fleet.ChecksState]string{fleet.ChecksPending: "pending", fleet.ChecksPassed: "success", fleet.ChecksFailing: "failure"}

func (g github) listCheckRuns(c call) answer {
	head := g.resolve(c.PathValue("ref"))
	if head == nil {
		return unprocessable("No commit found for SHA: " + c.PathValue("ref"))
	}
	runs := g.checksOf(head, false)
	return ok(object{"total_count": len(runs), "check_runs": page(g.Forge, c, runs, func(run check) object {
		if run.now() == fleet.ChecksPending {
			return object{"name": run.name, "head_sha": head.id, "status": "in_progress", "conclusion": nil}
		}
		return object{"name": run.name, "head_sha": head.id, "status": "completed", "conclusion": githubCheckStates[run.state]}
	})})
}

// getCombinedStatus says "pending" for a commit that has no status, as GitHub does.
func (g github) getCombinedStatus(c call) answer {
	head := g.resolve(c.PathValue("ref"))
	if head == nil {
		return githubNotFound
	}
	statuses := g.checksOf(head, true)
	return ok(object{
		"sha": head.id, "state": cmp.Or(githubCheckStates[summary(statuses)], "pending"), "total_count": len(statuses),
		"statuses": page(g.Forge, c, statuses, func(s check) object { return object{"context": s.name, "state": githubCheckStates[s.now()]} }),
	})
}
