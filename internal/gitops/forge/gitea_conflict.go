package forge

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"code.gitea.io/sdk/gitea"
	"github.com/pmezard/go-difflib/difflib"
)

// conflicts tells why Gitea calls a pull request not mergeable. Its API says the same of a conflict and of a check that is
// still queued, as it is after each push to the base. So this looks for what Git calls a conflict: both sides changed the same place.
func (g *giteaAPI) conflicts(ctx context.Context, pr *gitea.PullRequest) (bool, error) {
	if pr.MergeBase == "" || pr.MergeBase == pr.Base.Sha {
		return false, nil
	}
	files, _, err := g.sdk(ctx).ListPullRequestFiles(g.owner, g.name, pr.Index, gitea.ListPullRequestFilesOptions{ListOptions: gitea.ListOptions{Page: 1, PageSize: giteaPage}})
	if err != nil {
		return false, err
	}
	for _, file := range files {
		var versions [3][]byte // nil where the file is missing
		for i, commit := range []string{pr.MergeBase, pr.Head.Sha, pr.Base.Sha} {
			versions[i], _, err = g.sdk(ctx).GetFile(g.owner, g.name, commit, file.Filename)
			if err != nil && !rejected(err, http.StatusNotFound) {
				return false, err
			}
		}
		if overlap(versions[0], versions[1], versions[2]) {
			return true, nil
		}
	}
	return false, nil
}

// overlap reports whether two versions of a file differ from their ancestor, and from each other, in the same or adjacent lines.
func overlap(ancestor, ours, theirs []byte) bool {
	old := lines(ancestor)
	a, b := lines(ours), lines(theirs)
	theirChanges := difflib.NewMatcher(old, b).GetOpCodes()
	for _, x := range difflib.NewMatcher(old, a).GetOpCodes() {
		for _, y := range theirChanges {
			touches := x.Tag != 'e' && y.Tag != 'e' && x.I1 <= y.I2 && y.I1 <= x.I2
			if touches && (x.I1 != y.I1 || x.I2 != y.I2 || !slices.Equal(a[x.J1:x.J2], b[y.J1:y.J2])) {
				return true
			}
		}
	}
	return false
}

func lines(content []byte) []string { return slices.Collect(strings.Lines(string(content))) }
