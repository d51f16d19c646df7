package forgesim

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"unicode/utf8"

	"slipway/internal/fleet"
	"slipway/internal/sandbox/sim"
)

// gitlabPullRequest is the body of any request about a merge request.
type gitlabPullRequest struct {
	Title, Description, Body, SHA string
	Source                        string `json:"source_branch"`
	Target                        string `json:"target_branch"`
	StateEvent                    string `json:"state_event"`
}

func (g gitlab) onPull(handle func(*pull, gitlabPullRequest) answer) func(call) answer {
	return onPull(g.Forge, gitlabError(http.StatusNotFound, "404 Not found"), handle)
}

var (
	gitlabStates      = map[fleet.PullState]string{fleet.PullOpen: "opened", fleet.PullMerged: "merged", fleet.PullClosed: "closed"}
	gitlabCheckStates = map[fleet.ChecksState]string{fleet.ChecksPending: "running", fleet.ChecksPassed: "success", fleet.ChecksFailing: "failed"}
)

func (g gitlab) detailedMergeStatus(p *pull) string {
	switch known := g.knownObstacle(p); {
	case !p.isOpen():
		return "not_open"
	case known == needsChecks && summary(g.checks[p.head]) == fleet.ChecksPending:
		return "ci_still_running"
	default:
		return map[obstacle]string{
			none: "mergeable", untested: "checking", conflict: "conflict", needsChecks: "ci_must_pass", needsApproval: "not_approved",
		}[known]
	}
}

// listedMergeRequest lacks what only a single merge request has, such as its pipeline.
func (g gitlab) listedMergeRequest(p *pull) object {
	merged := p.mergeCommit != nil
	listed := object{
		"id": 1000 + p.number, "iid": p.number, "web_url": g.pullURL(p), "state": gitlabStates[p.state], "draft": false,
		"title": p.title, "description": p.body, "author": object{"username": Bot}, "sha": p.head.id,
		"project_id": projectID, "source_project_id": projectID + sim.Count(p.fromFork), "target_project_id": projectID,
		"source_branch": p.branch, "target_branch": p.base,
		"detailed_merge_status": g.detailedMergeStatus(p), "has_conflicts": g.knownObstacle(p) == conflict, "blocking_discussions_resolved": true,
		"created_at": timestamp(p.openedAt), "closed_at": orNull(!merged, timestamp(p.closedAt)), "merged_at": orNull(merged, timestamp(p.closedAt)),
		"merge_user": orNull(merged, object{"username": p.mergedBy}), "merge_commit_sha": nil, "squash_commit_sha": nil,
	}
	if merged {
		listed["merge_commit_sha"] = p.mergeCommit.id
	}
	return listed
}

// wholeMergeRequest has a pipeline once a check has reported. Its ID is the merge request's number.
func (g gitlab) wholeMergeRequest(p *pull) object {
	whole, checks := g.listedMergeRequest(p), summary(g.checks[p.head])
	whole["head_pipeline"] = orNull(checks != "", object{"id": p.number, "project_id": projectID, "sha": p.head.id, "ref": p.branch, "status": gitlabCheckStates[checks]})
	whole["user"] = object{"can_merge": g.settings.Role >= Writer}
	return whole
}

func (g gitlab) listMergeRequests(c call) answer {
	state := cmp.Or(c.query("state"), "all")
	found := sim.Filter(g.pulls, func(p *pull) bool {
		return (state == "all" || state == gitlabStates[p.state]) &&
			cmp.Or(c.query("source_branch"), p.branch) == p.branch && cmp.Or(c.query("target_branch"), p.base) == p.base
	})
	if c.query("sort") != "asc" {
		slices.Reverse(found)
	}
	return ok(page(g.Forge, c, found, g.listedMergeRequest))
}

func (g gitlab) createMergeRequest(_ call, r gitlabPullRequest) answer {
	invalid := func(field, problem string) answer {
		return gitlabError(http.StatusBadRequest, map[string][]string{field: {problem}})
	}
	switch other := g.openBetween(r.Source, r.Target); {
	case r.Title == "":
		return missingParameter("title")
	case utf8.RuneCountInString(r.Title) > 255:
		return invalid("title", "is too long (maximum is 255 characters)")
	case g.branches[r.Source] == nil:
		return invalid("source_branch", "does not exist")
	case g.branches[r.Target] == nil:
		return invalid("target_branch", "does not exist")
	case other != nil:
		return gitlabError(http.StatusConflict, []string{fmt.Sprint("Another open merge request already exists for this source branch: !", other.number)})
	}
	p := &pull{title: r.Title, body: r.Description, branch: r.Source, base: r.Target, head: g.branches[r.Source]}
	p.body = g.runQuickActions(g.open(p), p.body)
	return created(g.wholeMergeRequest(p))
}

var quickAction = regexp.MustCompile(`(?m)^/(close|merge)[ \r]*(\n|$)`)

// runQuickActions runs two of the commands that GitLab takes from lines of a description or a note, and returns the rest of the text.
func (g gitlab) runQuickActions(p *pull, text string) string {
	for _, match := range quickAction.FindAllStringSubmatch(text, -1) {
		if match[1] == "merge" {
			g.acceptMergeRequest(p, gitlabPullRequest{})
		} else if p.isOpen() {
			p.close()
		}
	}
	return quickAction.ReplaceAllString(text, "")
}

func (g gitlab) getMergeRequest(p *pull, _ gitlabPullRequest) answer {
	defer g.testMerge(p)
	return ok(g.wholeMergeRequest(p))
}

// updateMergeRequest ignores an event that the state does not allow, as GitLab does.
func (g gitlab) updateMergeRequest(p *pull, r gitlabPullRequest) answer {
	if r.StateEvent == "close" && p.isOpen() {
		p.close()
	} else if r.StateEvent == "reopen" {
		_ = g.reopen(p)
	}
	p.title, p.body = cmp.Or(r.Title, p.title), cmp.Or(r.Description, p.body)
	return ok(g.wholeMergeRequest(p))
}

func (g gitlab) acceptMergeRequest(p *pull, r gitlabPullRequest) answer {
	switch found := g.obstacle(p); {
	case p.isOpen() && found == conflict:
		return gitlabError(http.StatusUnprocessableEntity, "Branch cannot be merged")
	case !p.isOpen() || found != none:
		return gitlabStatus(http.StatusMethodNotAllowed)
	case r.SHA != "" && r.SHA != p.head.id:
		return gitlabError(http.StatusConflict, "SHA does not match HEAD of source branch: "+p.head.id)
	}
	sim.Must(0, g.merge(p, g.settings.MergeMethods[0], Bot))
	return ok(g.wholeMergeRequest(p))
}

func (g gitlab) createNote(p *pull, r gitlabPullRequest) answer {
	if r.Body == "" {
		return missingParameter("body")
	}
	p.comments = append(p.comments, g.runQuickActions(p, r.Body))
	return created(object{"id": len(p.comments), "body": r.Body, "author": object{"username": Bot}})
}
