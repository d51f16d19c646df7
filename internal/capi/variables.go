package capi

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/machineimage"
)

// variable is a setting of a ClusterClass. Its schema is the class's own.
type variable struct {
	Name  string `json:"name"`
	Value any    `json:"value"`
}

// namesAnImage distinguishes a VM template's ID from another number, such as a disk size, that happens to equal it.
var namesAnImage = regexp.MustCompile(`(?i)(template|image|vm_?id)[^.\[]*(\]\.value|"\])$`)

// fieldsEqualTo returns a change, with New unset, for each field under value that equals the text.
func fieldsEqualTo(text, path string, value any) (found []fleet.Change) {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			found = append(found, fieldsEqualTo(text, path+kube.Key(key), value[key])...)
		}
	case string:
		if value == text {
			return []fleet.Change{{Field: path, Old: text}}
		}
	case int64:
		if strconv.FormatInt(value, 10) == text && namesAnImage.MatchString(path) {
			return []fleet.Change{{Field: path, Old: text, JSON: true}}
		}
	}
	return found
}

// variableImages collects the changes to the variables that hold a topology's images. A class may give them
// any name, so they are found by value: the image that a group's template has now.
type variableImages struct {
	*Planner
	class   topologySpec
	changes []fleet.Change // also those that keep their value
	unheld  []string       // the groups that a new image would roll at once
}

func (v *variableImages) add(g group, l listed) error {
	if g.hosted != nil {
		return nil
	}
	m := v.machinesOf(g)
	if m.ownTemplate != "" {
		return fault.Errorf(fault.Invalid, "%s makes the templates of %s, and would undo a switch to %s: name an image, or change the class", v.class.class(), m.Name, m.ownTemplate)
	}
	m.inClass = true
	c, err := v.choose(m, false) // this reads the pinned image, which is then looked for in the variables
	if m.pool && m.Image == "" && unreadable(err) {
		v.noteUnknownImage(m, machineimage.Pin{Assumed: "is the class's to set, and cannot be read: " + fault.MessageOf(err)})
		return nil
	}
	held := v.variablesOf(c.pin.Value, l)
	if err == nil && c.image == "" && len(held) > 0 {
		c, err = v.choose(m, true)
	}
	switch {
	case len(c.changes) == 0, m.Moves && !m.controlPlane:
	case !m.pool:
		v.unheld = append(v.unheld, m.Name)
	case g.nodesAtVersion() && (m.Image != "" || len(v.unheld) == 0):
		return v.refuseImageOnly(g)
	case g.nodesAtVersion(): // it shares the variable with a group that is being repaired
		v.Warn("%s gets the new image too, and Slipway cannot tell when that has reached its Nodes", g.ref)
	default:
		v.poolImages = append(v.poolImages, m.Template.found(c.from))
	}
	switch {
	case err != nil:
		return err
	case len(c.changes) > 0 && len(v.variablesOf(c.changes[0].Old, l)) == 0 && v.willHold(c.changes[0].New, l):
		return nil // an upgrade that was stopped has set the variable, and the group is still held
	case len(c.changes) > 0:
		return v.change(m, c.changes, l)
	case len(held) > 0:
		v.keepsImage(m, c)
	case c.image == "" && c.pin.Image != "" && m.Moves:
		v.Warn("%s sets the image of %s, now %s: unless that follows the version, new machines will boot the old kubelet", v.class.class(), m.Name, display.Sanitize(c.pin.Image))
		unseen := fleet.UnknownImage{Of: m.Name, Why: fmt.Sprintf("%s sets it, now to %s", v.class.class(), display.Sanitize(c.pin.Image)), Trusted: true}
		if g.spec.Version == v.class.Version { // the template of a group that is held shows what the class used to set
			unseen.Present = display.Sanitize(c.pin.Image)
		}
		v.unknownImages = append(v.unknownImages, unseen)
	}
	if c.image == "" && m.Moves {
		return nil
	}
	return v.set(m, held, c.pin.Value)
}

// change sets the variable behind each field that changes, such as a URL and its checksum.
func (v *variableImages) change(m Machines, changes []fleet.Change, l listed) error {
	image := changes[0]
	for i, c := range changes {
		held := v.variablesOf(c.Old, l)
		if len(held) == 0 && l.ownHold {
			held = v.formerHoldersOf(c.Old, l)
		}
		switch {
		case len(held) > 0 && c.New != "":
			if err := v.set(m, held, c.New); err != nil {
				return err
			}
			for _, variable := range held {
				v.noteMeaning(m.group, refTo(v.cluster.APIVersion, "Cluster", v.cluster.Meta), variable.Field, imageValueName(i, c))
			}
		case c == image:
			return fault.Errorf(fault.Invalid, "no variable of the topology holds the image of %s, so only %s can change it", m.Name, v.class.class())
		case c.Old == "" || strings.Replace(c.Old, image.Old, image.New, 1) != c.New: // else the class derives it from the image
			return fault.Errorf(fault.Invalid, "the new image of %s also changes %s, which no variable of the topology can, so only %s can change it", m.Name, c.Field, v.class.class())
		}
	}
	return nil
}

func (v *variableImages) set(m Machines, variables []fleet.Change, value string) error {
	for _, c := range variables {
		c.New = value
		switch i := slices.IndexFunc(v.changes, func(other fleet.Change) bool { return other.Field == c.Field }); {
		case i < 0:
			v.changes = append(v.changes, c)
		case v.changes[i].New != value:
			return fault.Errorf(fault.Invalid, "%s shares %s with another group, so they cannot have different images: name one for every group, as the default image", m.Name, c.Field)
		}
	}
	return nil
}

// willHold reports whether one of the group's variables has the value, or will get it through another group's change.
func (v *variableImages) willHold(value string, l listed) bool {
	return len(v.variablesOf(value, l)) > 0 || slices.ContainsFunc(v.changes, func(c fleet.Change) bool {
		return c.New == value && slices.ContainsFunc(v.variablesOf(c.Old, l), func(own fleet.Change) bool { return own.Field == c.Field })
	})
}

// variablesOf returns the fields that hold the value, among the variables that apply to the group.
func (v *variableImages) variablesOf(value string, l listed) (found []fleet.Change) {
	if value == "" {
		return nil
	}
	if found = v.holdersOf(value, l); len(found) > 0 || v.ownerStatus().Rejection == "" {
		return found
	}
	return v.formerHoldersOf(value, l)
}

// formerHoldersOf returns the fields that held the value until an earlier plan changed them.
// A group's template still has that value if the group is held, or if the controller fails to replace the template.
func (v *variableImages) formerHoldersOf(value string, l listed) (found []fleet.Change) {
	for _, took := range v.Request.Earlier {
		for _, gave := range v.Request.Earlier {
			if value != "" && took.Old == value && gave.Field == took.Field && !slices.ContainsFunc(found, func(c fleet.Change) bool { return c.Field == took.Field }) {
				found = append(found, slices.DeleteFunc(v.holdersOf(gave.New, l), func(c fleet.Change) bool { return c.Field != took.Field })...)
			}
		}
	}
	return found
}

func (v *variableImages) holdersOf(value string, l listed) (found []fleet.Change) {
	for _, own := range l.Variables.Overrides {
		found = append(found, fieldsEqualTo(value, l.path+".variables.overrides"+kube.Named(own.Name)+".value", own.Value)...)
	}
	for _, shared := range v.class.Variables {
		if !slices.ContainsFunc(l.Variables.Overrides, func(own variable) bool { return own.Name == shared.Name }) {
			found = append(found, fieldsEqualTo(value, "spec.topology.variables"+kube.Named(shared.Name)+".value", shared.Value)...)
		}
	}
	return found
}
