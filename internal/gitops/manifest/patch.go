package manifest

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// Slipway does not run Kustomize, so where it cannot tell what a patch does, it assumes that the patch sets the value.

type patch struct {
	Path   string    `yaml:"path"`
	Patch  string    `yaml:"patch"`
	Target *selector `yaml:"target"`
}

// selector leaves out labels, annotations and the namespace, and so selects more than Kustomize's does.
type selector struct {
	Group string `yaml:"group"`
	Kind  string `yaml:"kind"`
	Name  string `yaml:"name"`
}

type replacement struct {
	Path   string `yaml:"path"`
	Source struct {
		selector  `yaml:",inline"`
		FieldPath string `yaml:"fieldPath"`
	} `yaml:"source"`
	Targets []struct {
		Select     selector `yaml:"select"`
		FieldPaths []string `yaml:"fieldPaths"`
	} `yaml:"targets"`
}

func (k *kustomization) allPatches() []patch {
	all := slices.Concat(k.Patches, k.JSONPatches)
	for _, entry := range k.StrategicMerge {
		all = append(all, fileOrInline(entry))
	}
	return all
}

// fileOrInline reads an entry that is either a file's name or YAML.
func fileOrInline(entry string) patch {
	if strings.Contains(entry, ":") {
		return patch{Patch: entry}
	}
	return patch{Path: entry}
}

// selects reports whether the selector may pick an object that has had these names.
func (s selector) selects(kind fleet.Ref, names []string) bool {
	return matches(s.Group, groupOf(kind.APIVersion)) && matches(s.Kind, kind.Kind) &&
		slices.ContainsFunc(names, func(name string) bool { return matches(s.Name, name) })
}

func matches(pattern, text string) bool {
	matched, err := regexp.MatchString("^(?:"+pattern+")$", text)
	return pattern == "" || matched || err != nil || strings.Contains(pattern, "${")
}

// names returns each name that an object has on its way through the kustomizations.
func (s scope) names(inner string) []string {
	names := []string{inner}
	for _, k := range slices.Backward(s.layers) {
		inner = k.NamePrefix + inner + k.NameSuffix
		names = append(names, inner)
	}
	return slices.Compact(names)
}

// transform is a patch, or one side of a replacement.
type transform struct {
	selector
	file    string
	touches func(parts []string) bool
	reads   bool // it is the source of a replacement
}

func anyField([]string) bool { return true }

// transforms returns all that Kustomize and Flux may do to an object.
func (t *tree) transforms(o *object) (all []transform) {
	layers := slices.Clone(o.layers)
	for _, k := range o.layers {
		layers = append(layers, t.kustomize.flux[k.folder]...)
	}
	outermost := o.file.path
	if len(o.layers) > 0 {
		outermost = o.layers[0].folder
	}
	for _, folder := range t.kustomize.plainFoldersAbove(outermost) {
		layers = append(layers, t.kustomize.flux[folder]...)
	}
	for i := 0; i < len(layers); i++ {
		k := layers[i]
		for _, entry := range k.Components { // those of a Flux Kustomization are no layer yet
			if component := t.kustomize.in[k.resolve(entry)]; component != nil && !slices.Contains(layers, component) {
				layers = append(layers, component)
			}
		}
		for _, p := range k.allPatches() {
			all = append(all, t.patchTransforms(k, p)...)
		}
		for _, r := range k.Replacements {
			all = append(all, t.replacementTransforms(k, r)...)
		}
		for _, entry := range k.Transformers {
			all = append(all, t.pluginTransforms(k, entry)...)
		}
	}
	return all
}

// load parses what a kustomization has inline, or else in a file. It returns no documents if it cannot.
func (t *tree) load(k *kustomization, name, inline string) (file string, docs []*yaml.Node) {
	if file = k.file; name != "" {
		if file, inline = k.resolve(name), ""; t.has(file) {
			inline = t.open(file).text
		}
	}
	docs, _ = parseDocuments(inline)
	return file, slices.DeleteFunc(docs, isNull)
}

func (t *tree) patchTransforms(k *kustomization, p patch) (all []transform) {
	file, docs := t.load(k, p.Path, p.Patch)
	var target selector
	if p.Target != nil {
		target = *p.Target
	}
	if len(docs) == 0 {
		return []transform{{selector: target, file: file, touches: anyField}}
	}
	for _, doc := range docs {
		if p.Target == nil {
			target = selector{Kind: textAt(doc, "kind"), Name: textAt(doc, "metadata", "name")}
		}
		all = append(all, transform{selector: target, file: file, touches: func(parts []string) bool {
			if doc.Kind == yaml.SequenceNode {
				return slices.ContainsFunc(doc.Content, func(op *yaml.Node) bool { return operationTouches(op, parts) })
			}
			return mergeTouches(doc, parts)
		}})
	}
	return all
}

// mergeTouches reports whether a strategic merge patch sets a field. In a custom resource, a list replaces the whole list.
func mergeTouches(n *yaml.Node, parts []string) bool {
	for _, part := range parts {
		if n.Kind != yaml.MappingNode || entry(n, "$patch") != nil {
			return true
		}
		if n = entry(n, kube.KeyOf(part)); n == nil {
			return false
		}
	}
	return true
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// operationTouches reports whether an operation of a JSON patch sets, moves, copies or tests a field.
func operationTouches(op *yaml.Node, parts []string) bool {
	return slices.ContainsFunc([]string{textAt(op, "path"), textAt(op, "from")}, func(pointer string) bool {
		return pointer != "" && overlaps(display.Strings(strings.Split(strings.TrimPrefix(pointer, "/"), "/"), pointerEscapes.Replace), parts)
	})
}

// overlaps reports whether one path may lead into the other. Any element of a list may be the one, except the "-" that appends.
func overlaps(keys, parts []string) bool {
	for i := range min(len(keys), len(parts)) {
		switch key, part := keys[i], parts[i]; {
		case key == "*":
		case isElement(part) && (key == "-" || strings.HasPrefix(key, "[name=") && strings.HasPrefix(part, "[name=") && key != part):
			return false
		case !isElement(part) && strings.Trim(key, "[]") != kube.KeyOf(part):
			return false
		}
	}
	return true
}

func (t *tree) replacementTransforms(k *kustomization, r replacement) (all []transform) {
	file, replacements := k.file, []replacement{r}
	if r.Path != "" {
		var docs []*yaml.Node
		if file, docs = t.load(k, r.Path, ""); len(docs) == 0 || docs[0].Decode(&replacements) != nil && docs[0].Decode(&replacements[0]) != nil {
			return []transform{{file: file, touches: anyField}}
		}
	}
	touching := func(paths ...string) func([]string) bool {
		return func(parts []string) bool {
			return slices.ContainsFunc(paths, func(path string) bool { return path != "" && overlaps(kube.PathParts(path), parts) })
		}
	}
	for _, r := range replacements {
		if r.Source.FieldPath != "" {
			all = append(all, transform{r.Source.selector, file, touching(r.Source.FieldPath), true})
		}
		for _, target := range r.Targets {
			all = append(all, transform{target.Select, file, touching(target.FieldPaths...), false})
		}
	}
	return all
}

// pluginTransforms reads an entry of transformers. Kustomize's other built-in ones set labels, names and the like.
func (t *tree) pluginTransforms(k *kustomization, entry string) (all []transform) {
	source := fileOrInline(entry)
	file, docs := t.load(k, source.Path, source.Patch)
	if len(docs) == 0 {
		return []transform{{file: file, touches: anyField}}
	}
	for _, doc := range docs {
		var p patch
		switch kind := textAt(doc, "kind"); {
		case kind == "PatchTransformer" && doc.Decode(&p) == nil:
			all = append(all, t.patchTransforms(k, p)...)
		case textAt(doc, "apiVersion") != "builtin" || strings.HasPrefix(kind, "Patch") || kind == "ReplacementTransformer":
			all = append(all, transform{file: file, touches: anyField})
		}
	}
	return all
}

// checkOverrides refuses a value that the manifest may not decide, or that other objects get from it.
func (t *tree) checkOverrides(o *object, v target) error {
	for _, change := range t.transforms(o) {
		switch {
		case !change.selects(v.object, o.names(o.name)) || !change.touches(kube.PathParts(v.Field)):
		case change.reads:
			return fault.Errorf(fault.Refused, "a replacement in %s copies %s from %s to other fields, which would change with it: %s", display.Sanitize(change.file), v, o.place(), v.markIt())
		default:
			return fault.Errorf(fault.Refused, "a patch or replacement in %s may override %s in %s: %s", display.Sanitize(change.file), v, o.place(), v.markIt())
		}
	}
	return nil
}
