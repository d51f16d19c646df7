package manifest

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/input"
)

// scope is what the kustomizations above a file do to the objects in it.
type scope struct {
	layers         []*kustomization
	prefix, suffix string
	namespace      string
}

// inner returns the name that a manifest must have to get this one.
func (s scope) inner(name string) (string, bool) {
	name, hasPrefix := strings.CutPrefix(name, s.prefix)
	name, hasSuffix := strings.CutSuffix(name, s.suffix)
	return name, hasPrefix && hasSuffix && name != ""
}

// within returns the scope inside one more kustomization. The outermost namespace wins.
func (s scope) within(k *kustomization) scope {
	s.layers = append(slices.Clip(s.layers), k)
	s.prefix, s.suffix = s.prefix+k.NamePrefix, k.NameSuffix+s.suffix
	if s.namespace == "" {
		s.namespace = k.Namespace
	}
	return s
}

// search looks for one object in all that Kustomize or Flux would build.
type search struct {
	*tree
	ref     fleet.Ref
	root    *kustomization // nil unless the edit's folder is in the repository
	visited map[visit]scope

	found    []*object
	unplaced []*object // nothing gives these a namespace
	broken   []string  // the kustomizations that do not parse
}

// visit makes a search end on a cycle, and keeps it short however many ways lead to a folder.
type visit struct{ path, prefix, suffix, namespace string }

func (t *tree) search(edit fleet.Edit, ref fleet.Ref) *search {
	s := &search{tree: t, ref: ref, visited: map[visit]scope{}}
	all, outermost := t.kustomizations(), scope{namespace: edit.TargetNamespace}
	if folder := cleanFolder(edit.Folder); edit.Folder != "" && len(t.below(folder)) > 0 {
		s.root = t.root(folder)
		s.build(s.root, outermost)
	} else {
		for _, folder := range slices.Sorted(maps.Keys(all.in)) {
			if len(all.listedBy[folder]) == 0 {
				s.build(all.in[folder], outermost)
			}
		}
		for _, name := range t.paths {
			if isYAML(name) && len(all.listedBy[name]) == 0 && all.in[path.Dir(name)] == nil && !all.isPatch[name] {
				s.read(name, outermost)
			}
		}
	}
	if len(s.found) == 0 {
		s.found = s.unplaced
	}
	return s
}

// build searches a kustomization. It returns the scope that a component leaves for the resources of the kustomization that uses it.
func (s *search) build(k *kustomization, outer scope) scope {
	here, key := outer.within(k), visit{k.folder, outer.prefix, outer.suffix, outer.namespace}
	if _, possible := here.inner(s.ref.Name); !possible || here.namespace != "" && here.namespace != s.ref.Namespace {
		return here
	}
	if after, seen := s.visited[key]; seen {
		// Of the layers, only those from k inwards are the same as on the first visit.
		after.layers = slices.Concat(outer.layers, after.layers[slices.Index(after.layers, k):])
		after.layers = distinct(after.layers)
		return after
	}
	if s.visited[key] = here; k.broken {
		s.broken = append(s.broken, k.file)
	}
	for _, entry := range slices.Backward(k.Components) {
		if component := s.kustomize.in[k.resolve(entry)]; component != nil {
			here = s.build(component, here)
		}
	}
	s.visited[key] = here
	for _, entry := range slices.Concat(k.Resources, k.Bases) {
		if name := k.resolve(entry); s.has(name) {
			s.read(name, here)
		} else if base := s.kustomize.in[name]; base != nil {
			s.build(base, here)
		}
	}
	return here
}

func distinct(layers []*kustomization) []*kustomization {
	seen := map[*kustomization]bool{}
	return slices.DeleteFunc(layers, func(k *kustomization) bool {
		repeated := seen[k]
		seen[k] = true
		return repeated
	})
}

func (s *search) read(name string, in scope) {
	inner, possible := in.inner(s.ref.Name)
	if !possible || !s.mentions(name, s.ref.Kind, inner) {
		return
	}
	for _, o := range s.open(name).objects(s.ref, inner) {
		o.scope = in
		namespace := in.namespace
		if namespace == "" {
			namespace = textAt(o.node(), "metadata", "namespace")
		}
		switch {
		case namespace == s.ref.Namespace && !slices.ContainsFunc(s.found, o.is):
			s.found = append(s.found, o)
		case namespace == "" && !slices.ContainsFunc(s.unplaced, o.is):
			s.unplaced = append(s.unplaced, o)
		}
	}
}

// objects returns those of a kind that have this name in the file. A file that does not parse has none.
func (f *file) objects(kind fleet.Ref, name string) (found []*object) {
	s, err := f.yaml()
	if err != nil {
		return nil
	}
	add := func(n *yaml.Node, doc, item int) {
		if isKind(n, groupOf(kind.APIVersion), kind.Kind) && textAt(n, "metadata", "name") == name {
			found = append(found, &object{file: f, doc: doc, item: item, name: name})
		}
	}
	for i, doc := range s.docs {
		add(doc, i, wholeDocument)
		if items := entry(doc, "items"); items != nil && items.Kind == yaml.SequenceNode && strings.HasSuffix(textAt(doc, "kind"), "List") {
			for j, item := range items.Content {
				add(item, i, j)
			}
		}
	}
	return found
}

func groupOf(apiVersion string) string { return apiVersion[:max(0, strings.Index(apiVersion, "/"))] }

func isKind(n *yaml.Node, group, kind string) bool {
	return textAt(n, "kind") == kind && groupOf(textAt(n, "apiVersion")) == group
}

func (e *editor) findObject(edit fleet.Edit, t target) (*object, error) {
	return e.search(edit, edit.Object).one(t)
}

// one returns the object if it is in one place, is this cluster's alone, and may be edited.
func (s *search) one(t target) (*object, error) {
	named := display.Sanitize(s.ref.Kind + " " + path.Join(s.ref.Namespace, s.ref.Name))
	if len(s.found) == 0 {
		where := "the repository"
		if s.root != nil {
			where = "what Flux builds from " + display.Sanitize(s.root.folder)
		}
		return nil, fault.Errorf(fault.NotFound, "%s is not in %s%s: %s", named, where, s.nearMiss(), t.markIt())
	}
	if len(s.found) > 1 {
		return nil, fault.Errorf(fault.Conflict, "%s could be in %s: narrow the repository's path, or %s", named, list(display.Strings(s.found, (*object).place)), t.markIt())
	}
	o := s.found[0]
	if err := o.file.checkWritable(); err != nil {
		return nil, t.refuse(o.place(), err)
	}
	if sharers := s.kustomize.sharers(o.file.path, s.root); len(sharers) > 0 {
		return nil, fault.Errorf(fault.Refused, "%s in %s is a base that %s share, so a change there would reach another cluster: %s", named, o.place(), list(sharers), t.markIt())
	}
	return o, nil
}

// nearMiss says what the search passed over that may have been meant, as an aside.
func (s *search) nearMiss() string {
	var unparsed, elsewhere []string
	var problem error
	for _, name := range s.paths {
		if !isYAML(name) || !s.mentions(name, s.ref.Name) {
			continue
		}
		if _, err := s.open(name).yaml(); err != nil {
			unparsed, problem = append(unparsed, name), err
		}
		elsewhere = append(elsewhere, display.Strings(s.open(name).objects(s.ref, s.ref.Name), (*object).place)...)
	}
	if len(unparsed) == 1 {
		return fmt.Sprintf(" (it may be in %s, which Slipway cannot parse as YAML: %v)", list(unparsed), input.SyntaxError(problem))
	}
	if unparsed = append(unparsed, s.broken...); len(unparsed) > 0 {
		slices.Sort(unparsed)
		return fmt.Sprintf(" (it may be in %s, which Slipway cannot parse as YAML)", list(slices.Compact(unparsed)))
	}
	if len(elsewhere) > 0 {
		return fmt.Sprintf(" (that name is in %s, but as a patch, in another namespace, or not in the build)", list(elsewhere))
	}
	return s.unsearchable()
}
