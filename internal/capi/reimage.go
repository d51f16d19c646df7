package capi

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/fleet"
)

// Template names an object that machines are made from.
type Template struct {
	APIGroup, Kind, Namespace, Name string
	// Fields are where it can pin an image. They are nil for an unknown provider.
	Fields []string
}

func (t Template) String() string { return fleet.Quote(t.Kind + " " + t.Name) }

func templateAt(r ref, namespace string) Template {
	t := Template{APIGroup: r.group(), Kind: r.Kind, Namespace: namespace, Name: r.Name}
	for _, field := range imageFields[r.Kind] {
		t.Fields = append(t.Fields, templatePrefix+field)
	}
	return t
}

// Reimage returns the step that copies a template with a new image, or nil if the machines of
// the user need no copy. Templates are immutable, and a roll follows from a new name.
func (p *Planner) Reimage(user string, from Template, image string, versionMoves bool) (*fleet.Step, error) {
	if from.Fields == nil {
		if image != "" {
			return nil, fleet.Errorf(fleet.Invalid, "Slipway does not know where %s keeps its image, so it cannot set one for %s", from, user)
		}
		if versionMoves {
			p.Warn("%s is of an unknown provider: if it pins an image, the new machines of %s will boot the old kubelet", from, user)
		}
		return nil, nil
	}
	original, err := p.fetch(user, from)
	if err != nil {
		return nil, err
	}

	if image == "" && versionMoves && original.imageChanges(from.Fields, "")[0].Old != "" {
		image = p.catalogImage(from)
	}
	p.noteImage(user, image)
	changes := original.imageChanges(from.Fields, image)
	switch pinned := changes[0].Old; {
	case !fits(changes[0]):
		return nil, fleet.Errorf(fleet.Invalid, "the image %q has a character that %s cannot hold", fleet.Quote(image), from)
	case image != "" && pinned == "" && changes[0].Field == templatePrefix+tinkerbellField:
		return nil, fleet.Errorf(fleet.Invalid, "%s has no IMG_URL in its templateOverride for the image to replace", from)
	case image == "" || image == pinned:
		p.keepsImage(user, pinned, image, versionMoves)
		return nil, nil
	}
	source := fleet.Ref{APIVersion: original.APIVersion, Kind: from.Kind, Namespace: from.Namespace, Name: from.Name, UID: original.Meta.UID}
	created := source
	created.Name, created.UID = copyName(source, p.target(), image), ""
	return &fleet.Step{Title: "Copy the template of " + user, Object: created, CopyOf: source, Changes: changes}, nil
}

func (p *Planner) catalogImage(t Template) string {
	return p.Request.Images.ByProvider[fleet.ProviderOf(t.Kind)]
}

// noteImage has preflight check an image's name. The members of an etcd that rolls by itself run no kubelet.
func (p *Planner) noteImage(user, image string) {
	if image != "" && (p.etcd == nil || user != p.etcd.Meta.Name) {
		p.images = append(p.images, fleet.Image{Of: user, Name: fleet.Quote(image)})
	}
}

func (p *Planner) fetch(user string, from Template) (template, error) {
	t, err := p.template(from)
	if fleet.CodeOf(err) == fleet.NotFound {
		return t, fleet.Errorf(fleet.Conflict, "%s makes its machines from %s, which does not exist", user, from)
	}
	return t, err
}

// keepsImage notes that a pinned image would outlast the version that it was built for.
func (p *Planner) keepsImage(user, pinned, asked string, versionMoves bool) {
	switch {
	case !versionMoves || pinned == "":
	case asked == "" && p.owner == nil && slices.ContainsFunc(p.pools, func(pool machinePool) bool { return pool.Meta.Name == user }):
		p.unnamed = append(p.unnamed, fmt.Sprintf("%s pins %s (a %s takes no default, so it needs its own entry)", user, fleet.Quote(pinned), poolKind))
	case asked == "":
		p.unnamed = append(p.unnamed, fmt.Sprintf("%s pins %s", user, fleet.Quote(pinned)))
	default:
		p.Warn("%s keeps the image %s: its machines must install the new kubelet when they boot", user, fleet.Quote(pinned))
	}
}

var (
	numbers    = regexp.MustCompile(`^v[\d.]+`)
	copySuffix = regexp.MustCompile(`-v\d+-\d+(-\d+)?-[0-9a-f]{6}$`)
)

// copyName follows from the original and the image alone, so a repeated step finds its own copy.
func copyName(original fleet.Ref, target, image string) string {
	sum := sha256.Sum256([]byte(original.UID + "\n" + image))
	suffix := fmt.Sprintf("-%s-%x", strings.ReplaceAll(numbers.FindString(target), ".", "-"), sum[:3])
	base := copySuffix.ReplaceAllString(original.Name, "")
	const maxName = 253
	return strings.TrimRight(base[:min(len(base), maxName-len(suffix))], ".-") + suffix
}
