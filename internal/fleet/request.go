package fleet

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Request is what a person asks for. A driver turns it into a Plan.
type Request struct {
	Version     Version
	Images      Images
	HoldWorkers bool
}

// Images names machine images. A group's own entry wins over the default.
type Images struct {
	Default      string            `json:"default,omitempty"`
	ControlPlane string            `json:"controlPlane,omitempty"`
	Workers      map[string]string `json:"workers,omitempty"` // by the group's name
}

// imagePattern admits IDs, references, URLs and inventory paths, but nothing that could end a line or a string of a template.
var imagePattern = regexp.MustCompile(`^[^\pC"'\\]{0,1000}$`)

// ParseRequest reads a request as a person typed it.
func ParseRequest(version string, images Images, holdWorkers bool) (Request, error) {
	v, err := ParseVersion(version)
	clean := func(image string) string {
		if image = strings.TrimSpace(image); !imagePattern.MatchString(image) {
			err = cmp.Or(err, Errorf(Invalid, "the image %q must be one line of at most 1000 characters, with no quote or backslash", Quote(image)))
		}
		return image
	}
	r := Request{Version: v, HoldWorkers: holdWorkers, Images: Images{
		Default: clean(images.Default), ControlPlane: clean(images.ControlPlane), Workers: map[string]string{},
	}}
	for _, name := range slices.Sorted(maps.Keys(images.Workers)) {
		if image := clean(images.Workers[name]); image != "" {
			r.Images.Workers[strings.TrimSpace(name)] = image
		}
	}
	return r, err
}
