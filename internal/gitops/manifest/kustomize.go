package manifest

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"slipway/internal/display"
)

var kustomizationNames = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}

// kustomization is a kustomization.yaml, or the spec of a Flux Kustomization, which has some of the same fields.
type kustomization struct {
	Resources      []string      `yaml:"resources"`
	Bases          []string      `yaml:"bases"`
	Components     []string      `yaml:"components"`
	Namespace      string        `yaml:"namespace"`
	NamePrefix     string        `yaml:"namePrefix"`
	NameSuffix     string        `yaml:"nameSuffix"`
	Patches        []patch       `yaml:"patches"`
	JSONPatches    []patch       `yaml:"patchesJson6902"`
	StrategicMerge []string      `yaml:"patchesStrategicMerge"`
	Replacements   []replacement `yaml:"replacements"`
	Transformers   []string      `yaml:"transformers"`

	file   string // empty for the one that Flux generates in a folder that has none
	folder string
	source string // the sourceRef of a Flux Kustomization
	broken bool   // it does not parse
}

// resolve returns the path from the repository's root of one that the kustomization names.
func (k *kustomization) resolve(entry string) string { return path.Join(k.folder, entry) }

// gathers reports whether the kustomization is above a folder, and leaves the names of its objects as they are.
func (k *kustomization) gathers(folder string) bool {
	return k.Namespace+k.NamePrefix+k.NameSuffix == "" && (k.folder == "." || strings.HasPrefix(folder, k.folder+"/"))
}

// kustomize is how the repository's kustomizations refer to each other.
type kustomize struct {
	in       map[string]*kustomization   // by folder
	listedBy map[string][]*kustomization // by file or folder
	flux     map[string][]*kustomization // by the folder that they apply
	isPatch  map[string]bool
}

func (t *tree) kustomizations() *kustomize {
	if t.kustomize != nil {
		return t.kustomize
	}
	all := &kustomize{in: map[string]*kustomization{}, listedBy: map[string][]*kustomization{}, flux: map[string][]*kustomization{}, isPatch: map[string]bool{}}
	for _, name := range t.paths {
		switch {
		case slices.Contains(kustomizationNames, path.Base(name)):
			all.add(t.readKustomization(name))
		case isYAML(name) && t.mentions(name, fluxGroup+"/v"):
			for _, k := range t.readFluxKustomizations(name) {
				all.flux[k.folder] = append(all.flux[k.folder], k)
			}
		}
	}
	t.kustomize = all
	return all
}

func (all *kustomize) add(k *kustomization) {
	all.in[k.folder] = k
	for _, entry := range slices.Concat(k.Resources, k.Bases, k.Components) {
		all.listedBy[k.resolve(entry)] = append(all.listedBy[k.resolve(entry)], k)
	}
	for _, p := range k.allPatches() {
		all.isPatch[k.resolve(p.Path)] = true
	}
}

func (t *tree) readKustomization(name string) *kustomization {
	k := &kustomization{file: name, folder: path.Dir(name)}
	docs, err := parseDocuments(t.open(name).text)
	k.broken = err != nil || len(docs) > 0 && docs[0].Decode(k) != nil
	return k
}

const fluxGroup = "kustomize.toolkit.fluxcd.io"

func (t *tree) readFluxKustomizations(name string) (all []*kustomization) {
	docs, _ := parseDocuments(t.open(name).text) // a template applies nothing that Slipway could know of
	for _, doc := range docs {
		spec := entry(doc, "spec")
		k := &kustomization{file: name, folder: cleanFolder(textAt(spec, "path")), source: textAt(spec, "sourceRef", "name")}
		if isKind(doc, fluxGroup, "Kustomization") && k.source != "" && spec.Decode(k) == nil {
			all = append(all, k)
		}
	}
	return all
}

func cleanFolder(folder string) string {
	return path.Join(".", path.Clean("/"+strings.TrimSpace(folder)))
}

// root returns what Flux builds from a folder. If that has no kustomization, Flux lists every manifest below it,
// and takes a subfolder that has one as a whole.
func (t *tree) root(folder string) *kustomization {
	all := t.kustomizations()
	if k := all.in[folder]; k != nil {
		return k
	}
	generated := &kustomization{folder: folder}
	for _, name := range t.below(folder) {
		if !isYAML(name) {
			continue
		}
		for dir := path.Dir(name); dir != folder && dir != path.Dir(dir); dir = path.Dir(dir) {
			if all.in[dir] != nil {
				name = dir
			}
		}
		generated.Resources = append(generated.Resources, strings.TrimPrefix(name, folder+"/"))
	}
	generated.Resources = slices.Compact(generated.Resources)
	return generated
}

// plainFoldersAbove returns the folders from which Flux would take a file or a folder without its being listed.
func (all *kustomize) plainFoldersAbove(name string) (folders []string) {
	for name != path.Dir(name) && all.in[path.Dir(name)] == nil {
		name = path.Dir(name)
		folders = append(folders, name)
	}
	return folders
}

// sharers returns the kustomizations that each build a file, if there are several. Root is what Flux is known to build, or nil.
func (all *kustomize) sharers(file string, root *kustomization) []string {
	at, seen := file, map[string]bool{}
	for !seen[at] {
		seen[at] = true
		if twins := all.appliedTwice(at); twins != nil {
			return twins
		}
		users := slices.Clone(all.listedBy[at])
		if root != nil && root.file == "" && slices.ContainsFunc(root.Resources, func(entry string) bool { return root.resolve(entry) == at }) {
			users = append(users, root)
		}
		if root != nil && at == root.folder || len(all.flux[at]) > 0 {
			// Flux applies this folder itself. A parent that only gathers its subfolders builds the same objects.
			if overlays := slices.DeleteFunc(slices.Clone(users), func(k *kustomization) bool { return k.gathers(at) }); len(overlays) > 0 {
				return append(filesOf(overlays), at)
			}
			if root != nil && at == root.folder {
				return nil
			}
		}
		if len(users) > 1 {
			return filesOf(users)
		}
		if len(users) == 1 {
			at = users[0].folder
		}
	}
	for _, folder := range all.plainFoldersAbove(at) {
		if twins := all.appliedTwice(folder); twins != nil {
			return twins
		}
	}
	return nil
}

// appliedTwice returns the Flux Kustomizations that apply one folder of one source, if there are several.
func (all *kustomize) appliedTwice(folder string) []string {
	for _, k := range all.flux[folder] {
		if twins := slices.DeleteFunc(slices.Clone(all.flux[folder]), func(other *kustomization) bool { return other.source != k.source }); len(twins) > 1 {
			return filesOf(twins)
		}
	}
	return nil
}

func filesOf(all []*kustomization) []string {
	return display.Strings(all, func(k *kustomization) string { return cmp.Or(k.file, k.folder) })
}
