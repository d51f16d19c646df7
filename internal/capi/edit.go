package capi

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/fleet"
)

// The subjects of a mark that are not a group of workers.
const (
	controlPlaneSubject = "control-plane"
	etcdSubject         = "etcd"
)

// place is one field of one object.
type place struct{ object, field string }

// meaning is what a field sets, in the words of a mark.
type meaning struct {
	groups []string // as Ref.String names them; several may share a topology's variable
	value  string
}

// valueNames are the words for the fields that are not part of an image, by how their paths end.
var valueNames = map[string]string{
	".version":                     "version",
	".kubernetesVersion":           "version",
	".etcdImage":                   "version",
	".etcdReleaseURL":              "release-url",
	".infrastructureRef.name":      "template",
	".infrastructureTemplate.name": "template",
	".machineGroupRef.name":        "template",
}

var (
	lastKey   = regexp.MustCompile(`\w*$`)
	wordStart = regexp.MustCompile(`([a-z])([A-Z])`)
)

// imageValueName returns the word for change i of an image. The first sets the image itself.
func imageValueName(i int, c fleet.Change) string {
	name := strings.ToLower(wordStart.ReplaceAllString(lastKey.FindString(c.Field), "$1-$2"))
	switch {
	case i == 0:
		return "image"
	case strings.HasPrefix(name, "checksum"):
		return name
	}
	return "image-" + name
}

// noteMeaning records that a field sets this value of the group.
func (p *Planner) noteMeaning(group string, object fleet.Ref, field, value string) {
	at := place{object.String(), field}
	p.meanings[at] = meaning{append(p.meanings[at].groups, group), value}
}

// noteValues records the meaning of each change to a group's version or template.
func (p *Planner) noteValues(group, object fleet.Ref, changes ...fleet.Change) {
	for _, c := range changes {
		for suffix, value := range valueNames {
			if strings.HasSuffix(c.Field, suffix) {
				p.noteMeaning(group.String(), object, c.Field, value)
			}
		}
	}
}

// editOf returns the change that a step asks of a tool, in the API version that Slipway reads.
func (p *Planner) editOf(step fleet.Step) fleet.Edit {
	edit := fleet.Edit{Object: step.Object, CopyOf: step.CopyOf}
	edit.Object.UID, edit.CopyOf.UID = "", ""
	for i, c := range step.Changes {
		m := p.meanings[place{step.Object.String(), c.Field}]
		if step.Copies() && len(step.Switches) > 0 { // groups may share a copy, and each step is for one of them
			user := step.Switches[0]
			m = meaning{p.meanings[place{user.Object.String(), user.Field}].groups, imageValueName(i, c)}
		}
		value := fleet.Value{Change: c}
		if c.Old != "" && c.New != "" {
			value.Marks = p.marksOf(m)
		}
		edit.Values = append(edit.Values, value)
	}
	return edit
}

func (p *Planner) marksOf(m meaning) (marks []string) {
	for _, group := range m.groups {
		for _, subject := range p.subjectsOf(group) {
			marks = append(marks, subject+" "+m.value)
		}
	}
	return marks
}

// subjectsOf returns the names by which a mark may refer to a group, the shortest first. None of them fits another group.
func (p *Planner) subjectsOf(name string) []string {
	groups := p.groups()
	i := slices.IndexFunc(groups, func(g group) bool { return g.ref.String() == name })
	switch {
	case i < 0:
		return []string{etcdSubject}
	case groups[i].isControlPlane():
		return []string{controlPlaneSubject}
	}
	g := groups[i]
	names := filter([]string{g.ref.Name, strings.TrimPrefix(g.ref.Name, p.cluster.Meta.Name+"-"), g.topologyName()}, func(name string) bool {
		fitting := filter(groups[1:], func(other group) bool { return p.refersTo(name, other) })
		return name != etcdSubject && name != controlPlaneSubject && len(fitting) == 1 && fitting[0].ref == g.ref
	})
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	return slices.Compact(names)
}

// convertEdit returns the edit with the API version and the paths of a step that has been converted.
func convertEdit(edit fleet.Edit, converted fleet.Step) fleet.Edit {
	if edit.Object.APIVersion = converted.Object.APIVersion; converted.Copies() {
		edit.CopyOf.APIVersion = converted.Object.APIVersion
	}
	edit.Values = slices.Clone(edit.Values)
	for i, c := range converted.Changes {
		edit.Values[i].Change = c
	}
	return edit
}
