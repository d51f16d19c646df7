package capi

import (
	"maps"
	"slices"

	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// variable is a setting of a ClusterClass. Its schema is the class's own.
type variable struct {
	Name  string `json:"name"`
	Value any    `json:"value"`
}

// holding returns the path of each field in value that has the text.
func holding(text, path string, value any) (paths []string) {
	if fields, ok := value.(map[string]any); ok {
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			paths = append(paths, holding(text, path+kube.Key(key), fields[key])...)
		}
	} else if value == text {
		paths = []string{path}
	}
	return paths
}

// variableImages gathers the changes to the variables that hold a topology's images. A class may name
// them anything, so they are known by their value: the image that a group's template has now.
type variableImages struct {
	*Planner
	class   topologySpec
	changes []fleet.Change // also those that keep their value
}

func (v *variableImages) add(g group, l listed) error {
	image, from := v.imageOf(g), templateAt(g.spec.Infrastructure, g.ref.Namespace)
	moves := g.spec.Version != v.Request.Version.String()
	if from.Fields == nil {
		_, err := v.Reimage(g.ref.Name, from, image, moves)
		return err
	}
	t, err := v.fetch(g.ref.Name, from)
	if err != nil {
		return err
	}
	pinned := t.imageChanges(from.Fields, "")[0].Old
	paths := v.pathsOf(pinned, l)
	if image == "" && moves && len(paths) > 0 {
		image = v.catalogImage(from)
	}
	v.noteImage(g.ref.Name, image)

	switch {
	case len(paths) == 0 && len(v.pathsOf(image, l)) > 0:
		return nil // an upgrade that was stopped has set the variable, and the group is still held
	case len(paths) == 0 && image != "" && image != pinned:
		return fleet.Errorf(fleet.Invalid, "no variable of the topology holds the image of %s, so only %s can change it", g.ref.Name, v.class.class())
	case len(paths) == 0 && pinned != "" && moves:
		v.Warn("%s sets the image of %s, now %s: unless that follows the version, new machines will boot the old kubelet", v.class.class(), g.ref.Name, fleet.Quote(pinned))
	case len(paths) > 0 && (image == "" || image == pinned):
		v.keepsImage(g.ref.Name, pinned, image, moves)
	}
	for _, path := range paths {
		switch i := slices.IndexFunc(v.changes, func(c fleet.Change) bool { return c.Field == path }); {
		case image == "":
		case i < 0:
			v.changes = append(v.changes, fleet.Change{Field: path, Old: pinned, New: image})
		case v.changes[i].New != image:
			return fleet.Errorf(fleet.Invalid, "%s shares %s with another group, so they cannot have different images", g.ref.Name, path)
		}
	}
	return nil
}

// pathsOf returns the fields that hold the image, among the variables that reach a group.
func (v *variableImages) pathsOf(image string, l listed) (paths []string) {
	if image == "" {
		return nil
	}
	for _, own := range l.Variables.Overrides {
		paths = append(paths, holding(image, l.path+".variables.overrides"+kube.Named(own.Name)+".value", own.Value)...)
	}
	for _, shared := range v.class.Variables {
		if !slices.ContainsFunc(l.Variables.Overrides, func(own variable) bool { return own.Name == shared.Name }) {
			paths = append(paths, holding(image, "spec.topology.variables"+kube.Named(shared.Name)+".value", shared.Value)...)
		}
	}
	return paths
}
