package forgetest

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/testkit"
)

// awkward holds files as people save and name them.
var awkward = Files{
	"clusters/crlf.yaml":             "a: 1\r\nb: 2\r\n",
	"clusters/mixed.yaml":            "a: 1\r\nb: 2\nno end",
	"clusters/bom.yaml":              "\ufeffa: 1\n",
	"clusters/latin-1.yaml":          "# caf\xe9\n",
	"clusters/utf-16.yaml":           "\xff\xfea\x00:\x00\n\x00",
	"clusters/empty.yaml":            "",
	"clusters/eu west/100% #1?.yaml": "a: 2\n",
	"clusters/zürich+ä&b.yaml":       "a: 3\n",
}

// Numbered returns files that differ from each other.
func Numbered(folder string, n int) Files {
	files := Files{}
	for i := range n {
		files[fmt.Sprintf("%s/team-%d/%d.yaml", folder, i%7, i)] = fmt.Sprintf("number: %d\n", i)
	}
	return files
}

var fileCases = map[string]func(*testing.T, Subject){
	"a read gives the wanted files below the folder, byte for byte": func(t *testing.T, s Subject) {
		files := Files{"clusters/notes.txt": "x", "clusters-old/a.yaml": "x", "top.yaml": "x"}
		maps.Copy(files, awkward)
		id := s.Commit("main", files)

		snapshot := s.Read("clusters")
		testkit.WantEqual(t, Text(snapshot), awkward)
		testkit.WantEqual(t, snapshot.Commit, id)
		testkit.WantEqual(t, Text(s.Read("clusters/eu west")), Files{"clusters/eu west/100% #1?.yaml": "a: 2\n"})
		testkit.WantEqual(t, len(s.Read("").Files), len(awkward)+2)
	},
	"a read of many pages of files is exact, whatever the archive converts or omits": func(t *testing.T, s Subject) {
		files := Numbered("clusters", 110)
		maps.Copy(files, awkward)
		s.Commit("main", files)
		s.Commit("main", Files{".gitattributes": "clusters/team-1/* text eol=crlf\nclusters/team-2/* export-ignore\n"})
		testkit.WantEqual(t, Text(s.Read("clusters")), files)
	},
	"a read sees a new commit": func(t *testing.T, s Subject) {
		s.Commit("main", Files{File: Before})
		first := s.Read("")
		s.Commit("main", Files{File: After})
		testkit.WantEqual(t, Text(s.Read("")), Files{File: After})
		testkit.WantEqual(t, Text(first), Files{File: Before})
	},
	"a folder that does not exist is named": func(t *testing.T, s Subject) {
		s.Commit("main", Files{File: Before})
		for _, folder := range []string{"Clusters", "clusters/staging", File} {
			_, err := s.Client.Read(t.Context(), folder, IsYAML)
			testkit.WantError(t, err, fault.Refused, "has no folder "+folder+"; correct path")
		}
	},
	"a file above the limit is passed over, and never replaced": func(t *testing.T, s Subject) {
		s.Commit("main", Files{File: Before, "huge.yaml": strings.Repeat("#", 4<<20+1)})
		testkit.WantEqual(t, len(s.Read("").Files), 1)
		_, err := s.Client.Push(t.Context(), s.Change(Files{"huge.yaml": "new"}))
		testkit.WantError(t, err, fault.Refused, "already has huge.yaml")
	},
	"a push changes and creates files byte for byte, on its own branch": func(t *testing.T, s Subject) {
		before, after := Files{}, Files{}
		for name, text := range awkward {
			before[name], after[name], after["new/"+name] = "old\r\n", text, text
		}
		s.Commit("main", before)
		id := s.Push(s.Change(after))

		testkit.WantEqual(t, Text(s.Read("")), before)
		entry := s.Entry(Writer)
		entry.Branch = Branch
		s.Client = Connect(entry)
		testkit.WantEqual(t, Text(s.Read("")), after)
		testkit.WantEqual(t, s.Read("").Commit, id)
	},
	"a repeated push replaces what the branch held": func(t *testing.T, s Subject) {
		s.Commit("main", Files{File: Before, "other.yaml": "old"})
		s.Push(s.Change(Files{File: After, "other.yaml": "stale"}))
		s.Push(s.Change(Files{File: "stale"}))
		testkit.WantEqual(t, s.File(Branch, "other.yaml"), "old")
		s.Push(s.Change(Files{File: After}))
		id := s.Push(s.Change(Files{File: After}))
		testkit.WantEqual(t, s.File(Branch, File), After)
		testkit.WantEqual(t, s.Await(s.Open().Number, Unblocked).Head, id)
	},
	"a push loses no change that was made since the read": func(t *testing.T, s Subject) {
		s.Commit("main", Files{File: Before})
		change := s.Change(Files{File: After})
		s.Commit("main", Files{File: strings.Replace(Before, "replicas: 3", "replicas: 5", 1)})

		if _, err := s.Client.Push(t.Context(), change); err != nil {
			testkit.WantError(t, err, fault.Conflict, "changed on the branch main after Slipway read it")
			return
		}
		s.Merge(s.Open().Number)
		testkit.WantEqual(t, s.File("main", File), strings.Replace(After, "replicas: 3", "replicas: 5", 1))
	},
	"the repository's own branch is neither replaced nor deleted": func(t *testing.T, s Subject) {
		s.Commit("main", Files{File: Before})
		change := s.Change(Files{File: After})
		change.Branch = "main"
		_, err := s.Client.Push(t.Context(), change)
		testkit.WantError(t, err, fault.Refused, "only through a pull request")
		testkit.WantError(t, s.Client.DeleteBranch(t.Context(), "main"), fault.Refused, "only through a pull request")
		testkit.WantEqual(t, s.File("main", File), Before)
	},
	"a branch can be deleted twice": func(t *testing.T, s Subject) {
		s.Push(s.Change(Files{File: After}))
		s.OK(s.Client.DeleteBranch(t.Context(), Branch))
		s.OK(s.Client.DeleteBranch(t.Context(), Branch))
		testkit.WantEqual(t, s.Branches(), []string{"main"})
	},
}
