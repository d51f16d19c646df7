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
	AnyPatch    bool // only the minor was named, which suits a cluster whose owner picks the patch
	Images      Images
	HoldWorkers bool
	Options
}

// Options are the parts of a request that only some clusters have a use for.
type Options struct {
	Order          []string // the groups of workers that go first; the rest follow by name
	EtcdVersion    string   // of managed etcd; empty means that it stays
	EtcdReleaseURL string   // where that version is downloaded from, if the old one was
}

// Images names machine images. A group's own entry wins over the default.
type Images struct {
	Default      string            `json:"default,omitempty"`
	Etcd         string            `json:"etcd,omitempty"`
	ControlPlane string            `json:"controlPlane,omitempty"`
	Workers      map[string]string `json:"workers,omitempty"` // by the group's name
}

// imagePattern admits IDs, references, URLs and inventory paths, but nothing that could end a line or a string of a template.
var imagePattern = regexp.MustCompile(`^[^\pC"'\\]{0,1000}$`)

// ParseRequest reads a request as a person typed it.
func ParseRequest(version string, images Images, holdWorkers bool) (Request, error) {
	v, anyPatch, err := ParseTarget(version)
	clean := func(image string) string { return cleanValue("image", image, &err) }
	r := Request{Version: v, AnyPatch: anyPatch, HoldWorkers: holdWorkers, Images: Images{
		Default: clean(images.Default), Etcd: clean(images.Etcd), ControlPlane: clean(images.ControlPlane), Workers: map[string]string{},
	}}
	for _, name := range slices.Sorted(maps.Keys(images.Workers)) {
		if image := clean(images.Workers[name]); image != "" {
			r.Images.Workers[strings.TrimSpace(name)] = image
		}
	}
	return r, err
}

const maxOrder = 1000

// ParseOptions reads options as a person typed them.
func ParseOptions(typed Options) (o Options, err error) {
	if len(typed.Order) > maxOrder {
		return o, Errorf(Invalid, "the order names more groups than the limit of %d", maxOrder)
	}
	for _, name := range typed.Order {
		if name = plain(name); name != "" {
			o.Order = append(o.Order, name)
		}
	}
	if strings.TrimSpace(typed.EtcdVersion) != "" {
		v, err := ParseVersion(typed.EtcdVersion)
		if err != nil {
			return o, Errorf(Invalid, "%q is not a full version of etcd, such as 3.5.21", Quote(typed.EtcdVersion))
		}
		o.EtcdVersion = strings.TrimPrefix(v.String(), "v")
	}
	if o.EtcdReleaseURL = cleanValue("release URL", typed.EtcdReleaseURL, &err); o.EtcdReleaseURL != "" && o.EtcdVersion == "" {
		return o, Errorf(Invalid, "a release URL for etcd needs the version that it holds")
	}
	return o, err
}

// cleanValue trims text that will be written into an object, and keeps the first failure in err.
func cleanValue(noun, text string, err *error) string {
	if text = strings.TrimSpace(text); !imagePattern.MatchString(text) {
		*err = cmp.Or(*err, Errorf(Invalid, "the %s %q must be one line of at most 1000 characters, with no quote or backslash", noun, Quote(text)))
	}
	return text
}
