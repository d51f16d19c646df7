// Package machineimage knows where each provider pins a machine's image, and how to change it. It does no I/O.
package machineimage

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/runtime"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// Field is where one kind of object pins its image.
type Field struct {
	root  string // the path of the machine's own spec, with its final dot
	read  func(*spec) Pin
	write func(s *spec, image string) error // nil if the config says that the kind pins none
}

// Pin describes the image that an object pins.
type Pin struct {
	// Image is spelled as a request would name it. It is empty if none is pinned.
	Image string
	// Value is the value of the field that changes from one image to the next, such as a gallery image's version.
	Value string
	// Lookup distinguishes images that the provider picks itself, or that share a name.
	Lookup string
	// Checksum is the image's checksum, or the URL of a checksum file.
	Checksum string
	// Platform is "arm64", "Windows" or [GPU] if the object shows that an ordinary image may not work.
	Platform string
	// Unknown says why the image cannot be determined, and Assumed why Slipway proceeds without one. Messages put both after the object's name.
	Unknown, Assumed string
}

func pinOf(image string) Pin { return Pin{Image: image, Value: image} }

// String is equal for two objects exactly if they boot the same image.
func (p Pin) String() string { return display.OneLine(p.Image + " " + p.Lookup + " " + p.Checksum) }

// required marks the image as unknown when the field is empty. Such a provider picks no image itself, so the image must be in another field.
func (f Field) required() Field {
	read := f.read
	f.read = func(s *spec) Pin {
		pin := read(s)
		if pin.Image == "" && pin.Unknown == "" {
			pin.Unknown = "has no image where Slipway expects one, and its provider picks none"
		}
		return pin
	}
	return f
}

// Settable reports whether the field can take an image.
func (f Field) Settable() bool { return f.write != nil }

// Read returns what the object pins.
func (f Field) Read(object kube.Document) Pin { return f.read(&spec{object: object, root: f.root}) }

// Changes returns the changes that pin the image in the object, and the resulting Pin. The first change sets the image.
// The rest update related fields and clear conflicting ones. An error says why the image does not fit.
func (f Field) Changes(object kube.Document, image string) ([]fleet.Change, Pin, error) {
	if strings.ContainsFunc(image, func(r rune) bool { return !unicode.IsPrint(r) && r != '\t' }) {
		return nil, Pin{}, unfit("it has a character that the field cannot hold")
	}
	s := &spec{object: runtime.DeepCopyJSON(object), root: f.root}
	if image == f.read(s).Image {
		return nil, f.read(s), nil
	}
	if err := f.write(s, image); err != nil {
		return nil, Pin{}, err
	}
	return s.changes, f.read(s), s.err
}

func unfit(format string, args ...any) error { return fault.Errorf(fault.Invalid, format, args...) }

// Get returns the value of a field that one of the changes names.
func Get(object kube.Document, field string) string {
	if workflow, ok := strings.CutSuffix(field, workflowImage); ok {
		return imageIn(object.Get(workflow))
	}
	if value := object.Get(field); value != kube.Empty {
		return value
	}
	return ""
}

// Apply makes one of the changes.
func Apply(object kube.Document, c fleet.Change) error {
	if workflow, ok := strings.CutSuffix(c.Field, workflowImage); ok {
		return object.Set(workflow, withImage(object.Get(workflow), c))
	}
	return object.Apply(c)
}

// spec is a machine's spec within an object. It records each change that is made to it.
type spec struct {
	object  kube.Document
	root    string
	changes []fleet.Change
	err     error
}

func (s *spec) get(field string) string { return Get(s.object, s.root+field) }

func (s *spec) has(field string) bool { return s.get(field) != "" }

func (s *spec) list(field string) []any {
	list, _ := s.object.Value(s.root + field).([]any)
	return list
}

func (s *spec) set(field, value string) { s.change(fleet.Change{Field: field, New: value}) }

// setJSON sets a number or a list.
func (s *spec) setJSON(field, value string) {
	s.change(fleet.Change{Field: field, New: value, JSON: true})
}

// setAs sets a field if the value has the given form.
func (s *spec) setAs(f form, field, value string) error {
	if !f.fits(value) {
		return unfit("%s takes %s", field, f.name)
	}
	s.set(field, value)
	return nil
}

// clear removes fields one leaf value at a time, so that the plan shows each.
func (s *spec) clear(fields ...string) {
	for _, field := range fields {
		inner, _ := s.object.Value(s.root + field).(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(inner)) {
			s.clear(field + "." + key)
		}
		s.set(field, "")
	}
}

func (s *spec) change(c fleet.Change) {
	c.Old, c.Field = s.get(c.Field), s.root+c.Field
	if c.Old == c.New {
		return
	}
	s.changes = append(s.changes, c)
	if Apply(s.object, c) != nil {
		s.err = unfit("it has no place for %s", c.Field)
	}
}
