package kube

import (
	"io"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"

	"sigs.k8s.io/yaml"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

func documentOf(t *testing.T, text string) (d Document) {
	t.Helper()
	must(t, yaml.Unmarshal([]byte(text), &d))
	return d
}

func TestAPathReadsKeysWithDotsAndElementsByName(t *testing.T) {
	d := documentOf(t, `{marks: {a.b/c: x, bare: ""}, groups: [{name: z.1, count: 3}, {name: a}], none: []}`)
	for path, want := range map[string]string{
		"marks" + Key("a.b/c"):             "x",
		"marks.bare":                       Empty,
		"marks.absent":                     "",
		"marks.bare.deeper":                "",
		"groups" + Named("z.1") + ".count": "3",
		"groups[name=absent].count":        "",
		"groups[*]":                        "a, z.1",
		"groups[1].name":                   "a",
		"groups[2].name":                   "",
		"groups[1]":                        `{"name":"a"}`,
		"none[*]":                          "",
	} {
		wantEqual(t, path+"="+d.Get(path), path+"="+want)
	}
}

func TestSetMakesTheMapsOnTheWayAndRemovesThoseThatItEmpties(t *testing.T) {
	const before, path = `{groups: [{name: a}, {name: b}]}`, `groups[name=b].metadata.annotations["x.y"]`
	d := documentOf(t, before)
	must(t, d.Set(path, "1"))
	wantEqual(t, d, documentOf(t, `{groups: [{name: a}, {name: b, metadata: {annotations: {x.y: "1"}}}]}`))
	for range 2 {
		must(t, d.Set(path, ""))
		wantEqual(t, d, documentOf(t, before))
	}
}

func TestSetMakesNoElementOfAListAndReplacesNoText(t *testing.T) {
	const before = `{kind: K, metadata: {name: one}, groups: [{name: a}]}`
	for _, path := range []string{"groups[name=b].count", "absent[name=b].count", "groups[1].count", "absent[0].count", "groups.count", "kind.deeper", "kind.deeper.still"} {
		d := documentOf(t, before)
		wantError(t, d.Set(path, "1"), fault.Refused, "K one has no place for "+path)
		wantEqual(t, d, documentOf(t, before))
	}
}

func TestANumberAndAListKeepTheirTypeInAnObjectAndInAFragment(t *testing.T) {
	step := fleet.Step{Changes: []fleet.Change{{Field: "spec.id", New: "9001", JSON: true}, {Field: "spec.disks[1].tags", New: `["a"]`, JSON: true}, {Field: "spec.name", New: "9001"}}}
	d := documentOf(t, `{spec: {disks: [{}, {}]}}`)
	for _, c := range step.Changes {
		must(t, d.Apply(c))
	}
	const want = `{"disks":[{},{"tags":["a"]}],"id":9001,"name":"9001"}`
	wantEqual(t, d.Get("spec"), want)
	fragment, err := Fragment(step)
	must(t, err)
	wantEqual(t, documentOf(t, fragment).Get("spec"), want)
}

func TestAFragmentHoldsOnlyTheChangesAndWhatLeadsToThem(t *testing.T) {
	step := fleet.Step{Object: fleet.Ref{APIVersion: "a/v1", Kind: "Cluster", Namespace: "default", Name: "prod", UID: "1"}, Changes: []fleet.Change{
		{Field: "spec.version", Old: "1.29", New: "1.30"},
		{Field: "spec.groups[name=a].pin", Old: "1.29"},
		{Field: "spec.groups[name=a].ref.name", New: "copy"},
		{Field: `metadata.annotations["x.y/z"]`, New: "true"},
	}}
	const want = `apiVersion: a/v1
kind: Cluster
metadata:
  annotations:
    x.y/z: "true"
  name: prod
  namespace: default
spec:
  groups:
  - name: a
    pin: null
    ref:
      name: copy
  version: "1.30"
`
	text, err := Fragment(step)
	must(t, err)
	wantEqual(t, text, want)

	step.CopyOf = fleet.Ref{Kind: "Cluster", Name: "old"}
	text, err = Fragment(step)
	must(t, err)
	wantEqual(t, text, "# Add a copy of Cluster old, with these fields changed.\n"+want)
}

// edit sets spec.a of an object that has a newer revision at each read, and returns the patches sent.
func edit(t *testing.T, value string, dryRun bool, conflicts int64) (patches []string, err error) {
	t.Helper()
	var reads atomic.Int64
	sent := make(chan string, 10)
	c := clientOf(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			reply(w, http.StatusOK, `{"apiVersion": "v1", "kind": "NodeList", "items": [
				{"metadata": {"resourceVersion": "`+strconv.FormatInt(reads.Add(1), 10)+`"}, "spec": {"a": "old", "unknown": 1}}]}`)
			return
		}
		body, _ := io.ReadAll(r.Body)
		sent <- r.URL.Query().Get("dryRun") + string(body)
		if reads.Load() <= conflicts {
			reply(w, http.StatusConflict, `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": 409, "reason": "Conflict"}`)
		} else {
			reply(w, http.StatusOK, `{"apiVersion": "v1", "kind": "Node"}`)
		}
	}))
	err = c.Edit(t.Context(), narrowQuery, nil, dryRun, func(d Document) error { return d.Set("spec.a", value) })
	for len(sent) > 0 {
		patches = append(patches, <-sent)
	}
	return patches, err
}

func TestAnEditSendsOnlyItsChangeAndTheRevisionThatItSaw(t *testing.T) {
	for _, c := range []struct {
		name, value string
		dryRun      bool
		conflicts   int64
		want        []string
	}{
		{"after a conflict it reads again", "new", false, 1, []string{
			`{"metadata":{"resourceVersion":"1"},"spec":{"a":"new"}}`, `{"metadata":{"resourceVersion":"2"},"spec":{"a":"new"}}`,
		}},
		{"a dry run says so", "", true, 0, []string{`All{"metadata":{"resourceVersion":"1"},"spec":{"a":null}}`}},
		{"no change is no patch", "old", false, 0, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			patches, err := edit(t, c.value, c.dryRun, c.conflicts)
			must(t, err)
			wantEqual(t, patches, c.want)
		})
	}
}

func TestAnEditThatAlwaysComesSecondEndsInAConflict(t *testing.T) {
	_, err := edit(t, "new", false, 100)
	wantError(t, err, fault.Conflict)
}

func TestANamedElementIsReadAndRemovedLikeTheEntryOfAMap(t *testing.T) {
	d := documentOf(t, `{kind: K, spec: {server: {args: [{name: a, value: x}, {name: b, value: ""}]}}}`)
	wantEqual(t, []string{d.Get("spec.server.args[name=a]"), d.Get("spec.server.args[name=b]")}, []string{"x", Empty})
	for range 2 {
		must(t, d.Set("spec.server.args[name=a]", ""))
		wantEqual(t, d, documentOf(t, `{kind: K, spec: {server: {args: [{name: b, value: ""}]}}}`))
	}
	must(t, d.Set("spec.server.args[name=b]", ""))
	wantEqual(t, d, documentOf(t, `{kind: K}`))

	text, err := Fragment(fleet.Step{Changes: []fleet.Change{{Field: "spec.args[name=a]", Old: "x"}}})
	must(t, err)
	wantEqual(t, documentOf(t, text).Get("spec.args"), `[{"$patch":"delete","name":"a"}]`)
}
