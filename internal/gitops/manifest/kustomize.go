package manifest

import (
	"path"
	"slices"
	"strings"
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

func (k *kustomization) renames() bool { return k.Namespace+k.NamePrefix+k.NameSuffix != "" }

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

// sharers returns the kustomizations that each build a file, if there are several. Root is what Flux is known to build, or nil.
func (all *kustomize) sharers(file string, root *kustomization) (names []string) {
	seen := map[string]bool{}
	for at := file; !seen[at]; {
		seen[at] = true
		users := slices.Clone(all.listedBy[at])
		if root != nil && root.file == "" && slices.ContainsFunc(root.Resources, func(entry string) bool { return root.resolve(entry) == at }) {
			users = append(users, root)
		}
		applied := root != nil && at == root.folder
		if flux := all.flux[at]; applied || len(flux) > 0 && len(users) > 0 {
			// A parent folder that only gathers its subfolders builds the same objects.
			users = slices.DeleteFunc(users, func(k *kustomization) bool {
				return !k.renames() && (k.folder == "." || strings.HasPrefix(at, k.folder+"/"))
			})
			if len(users) > 0 {
				names = []string{at}
			}
		}
		if len(names)+len(users) > 1 {
			return append(names, filesOf(users)...)
		}
		for _, k := range all.flux[at] {
			if same := slices.DeleteFunc(slices.Clone(all.flux[at]), func(other *kustomization) bool { return other.source != k.source }); len(same) > 1 {
				return filesOf(same)
			}
		}
		if len(users) == 1 {
			at = users[0].folder
		}
	}
	return nil
}

func filesOf(all []*kustomization) (names []string) {
	for _, k := range all {
		if k.file == "" {
			names = append(names, k.folder)
		} else {
			names = append(names, k.file)
		}
	}
	return names
}
