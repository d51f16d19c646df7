package fleet

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/fault"
)

// CatalogGroup gives other images, or a version of their template, to the groups of one name or architecture.
type CatalogGroup struct {
	Name            string // empty for any
	Arch            string // empty for any
	Images          map[string]string
	TemplateVersion string
}

func (g CatalogGroup) hasName(names ...string) bool {
	return g.Name == "" || slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, g.Name) })
}

// hop returns the entry's version, and as much of its images as applies to the cluster.
func (e CatalogEntry) hop(c Cluster, inventory Inventory) (Hop, error) {
	hop := Hop{Version: e.Version.String(), Images: maps.Clone(e.Images)}
	maps.DeleteFunc(hop.Images, func(provider, _ string) bool {
		return !slices.ContainsFunc(c.Source.Groups, func(g Group) bool { return ProviderOf(g.TemplateKind) == provider })
	})
	for _, g := range c.Source.Groups {
		switch target, err := e.targetFor(c, g, inventory); {
		case err != nil:
			return Hop{}, err
		case target.Image != "":
			hop.setTarget(g.String(), target)
		}
	}
	for _, g := range inventory.Groups {
		if version := e.templateVersionFor(g); version != "" && g.OwnImage {
			hop.setTarget(g.String(), GroupImage{Template: g.Template, TemplateVersion: version})
		}
	}
	return hop, nil
}

// controlPlaneName stands for the control plane among a catalog's groups.
const controlPlaneName = "control-plane"

// generatedSuffix is what a ClusterClass adds to the name of each group.
var generatedSuffix = regexp.MustCompile(`-[a-z0-9]{5}$`)

// targetFor returns the image that the entry has for this group in particular, if any. A group's name may lack the cluster's.
// It refuses to guess an architecture, since a group with no machine would not show a wrong image until it is scaled up.
func (e CatalogEntry) targetFor(c Cluster, g Group, inventory Inventory) (GroupImage, error) {
	short := strings.TrimPrefix(g.Name, c.Source.Name+"-")
	names := []string{g.Name, short}
	if g.ControlPlane {
		names = append(names, controlPlaneName)
	} else if inventory.HasClass {
		names = append(names, generatedSuffix.ReplaceAllString(short, ""))
	}
	for _, each := range e.Groups {
		image := each.Images[ProviderOf(g.TemplateKind)]
		if image == "" || !each.hasName(names...) {
			continue
		}
		switch arch := c.archOf(g); {
		case each.Arch != "" && arch == "" && g.Image != "":
			return GroupImage{}, fault.Errorf(fault.Conflict, "no Node tells whether %s is for %s: name that group in the catalog, before the entry for the architecture", g, each.Arch)
		case each.Arch != "" && each.Arch != arch:
		case each.Name == "":
			return GroupImage{Image: image, Arch: arch}, nil
		default:
			return GroupImage{Image: image}, nil
		}
	}
	return GroupImage{}, nil
}

// archOf returns the one architecture of a group's Nodes, or else of those that have booted its image. It returns "" if that is not known.
func (c Cluster) archOf(g Group) (arch string) {
	systems := g.Systems
	for _, other := range c.Source.Groups {
		if len(g.Systems) == 0 && g.Image != "" && other.Image == g.Image {
			systems = slices.Concat(systems, other.Systems)
		}
	}
	if len(systems) == 0 || slices.ContainsFunc(systems, func(s NodeInfo) bool { return s.Arch != systems[0].Arch }) {
		return ""
	}
	return systems[0].Arch
}

func (e CatalogEntry) templateVersionFor(g NodeGroup) string {
	for _, each := range e.Groups {
		if each.TemplateVersion != "" && each.hasName(g.Name) && (each.Arch == "" || each.Arch == g.Arch) {
			return each.TemplateVersion
		}
	}
	return ""
}
