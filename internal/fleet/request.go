package fleet

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/input"
)

// Request is what a person asks for. A driver turns it into a Plan.
type Request struct {
	Version     Version
	AnyPatch    bool // only the minor was named, which suits a cluster whose owner picks the patch
	Images      Images
	HoldWorkers bool
	StartAt     time.Time // zero means as soon as it is approved
	Supersedes  string    // the cluster's active upgrade, which this request cancels
	Options

	// Patch keeps the minor, and gives new images to groups that keep their version too. A zero Version means the catalog's.
	Patch bool
	// Targets holds what the catalog or the cloud service has for single groups, keyed as Ref.String names them.
	// An entry wins over Images.ByProvider, and loses to all that a person has named. Slipway fills it in.
	Targets map[string]GroupImage
	// Revert holds the changes to undo. Version is then the one before them, and no other field is set. Slipway fills it in.
	Revert  []ImageChange
	Reverts string // the ID of the upgrade that made those changes

	// Earlier holds the changes of the cluster's recent plans. Slipway fills it in.
	Earlier []Change
}

// Options are the parts of a request that apply only to some clusters.
type Options struct {
	Order          []string // the groups of workers that go first; the rest follow by name
	EtcdVersion    string   // for managed etcd; empty keeps the current version
	EtcdReleaseURL string   // the download URL for that version; needed if the current version has one

	// Machine templates that the user made, in place of an image.
	ControlPlaneTemplate string
	WorkerTemplates      map[string]string // by the group's name

	// Fields are the values of the driver's own request fields, as in "force.workers". The driver parses them.
	Fields map[string]string
}

// Images names machine images. A group's own entry wins over the default.
type Images struct {
	Default      string            `json:"default,omitempty"`
	Etcd         string            `json:"etcd,omitempty"`
	ControlPlane string            `json:"controlPlane,omitempty"`
	Workers      map[string]string `json:"workers,omitempty"` // by the group's name
	// ByProvider holds the catalog's images. One is used only if a template pins an image and the request gives none.
	ByProvider map[string]string `json:"byProvider,omitempty"`
}

// imagePattern admits IDs, references, URLs and inventory paths, but nothing that could end a line or a string of a template.
var imagePattern = regexp.MustCompile(`^[^\pC\p{Zl}\p{Zp}"'\\]{0,1000}$`)

// ParseRequest reads a request as a person typed it.
func ParseRequest(version string, images Images, holdWorkers bool) (Request, error) {
	v, anyPatch, err := ParseTarget(version)
	clean := func(image string) string { return cleanValue("image", image, &err) }
	r := Request{Version: v, AnyPatch: anyPatch, HoldWorkers: holdWorkers, Images: Images{
		Default: clean(images.Default), Etcd: clean(images.Etcd), ControlPlane: clean(images.ControlPlane), Workers: map[string]string{},
	}}
	for _, name := range slices.Sorted(maps.Keys(images.Workers)) {
		if image := clean(images.Workers[name]); image != "" {
			r.Images.Workers[input.Keyword(name)] = image
		}
	}
	return r, err
}

const maxGroups = 1000

// ParseOptions reads options as a person typed them.
func ParseOptions(typed Options, drivers Drivers) (o Options, err error) {
	if max(len(typed.Order), len(typed.WorkerTemplates)) > maxGroups {
		return o, fault.Errorf(fault.Invalid, "the request names more groups than the limit of %d", maxGroups)
	}
	if o.Fields, err = drivers.parseFields(typed.Fields); err != nil {
		return o, err
	}
	if o.ControlPlaneTemplate, o.WorkerTemplates, err = parseTemplates(typed); err != nil {
		return o, err
	}
	for _, name := range typed.Order {
		if name = input.Keyword(name); name != "" {
			o.Order = append(o.Order, name)
		}
	}
	if strings.TrimSpace(typed.EtcdVersion) != "" {
		v, err := ParseVersion(typed.EtcdVersion)
		if err != nil {
			return o, fault.Errorf(fault.Invalid, "%q is not a full version of etcd, such as 3.5.21", display.Sanitize(typed.EtcdVersion))
		}
		o.EtcdVersion = strings.TrimPrefix(v.String(), "v")
	}
	if o.EtcdReleaseURL = cleanValue("release URL", typed.EtcdReleaseURL, &err); o.EtcdReleaseURL != "" && o.EtcdVersion == "" {
		return o, fault.Errorf(fault.Invalid, "a release URL for etcd needs the version that it holds")
	}
	return o, err
}

// parseTemplates reads the names of the machine templates that the user made.
func parseTemplates(typed Options) (controlPlane string, workers map[string]string, err error) {
	clean := func(text string) string {
		name := input.Keyword(text)
		if name != "" && len(validation.IsDNS1123Subdomain(name)) > 0 {
			err = cmp.Or(err, fault.Errorf(fault.Invalid, "the template %q is not an object's name: give the name alone, with no kind or namespace", display.Sanitize(text)))
		}
		return name
	}
	controlPlane = clean(typed.ControlPlaneTemplate)
	for _, group := range slices.Sorted(maps.Keys(typed.WorkerTemplates)) {
		if name := clean(typed.WorkerTemplates[group]); name != "" {
			if workers == nil {
				workers = map[string]string{}
			}
			workers[input.Keyword(group)] = name
		}
	}
	return controlPlane, workers, err
}

// parseFields drops empty values, and checks each field's limit.
func (drivers Drivers) parseFields(typed map[string]string) (fields map[string]string, err error) {
	counts := map[string]int{}
	for name, value := range typed {
		counts[FieldOf(name)]++
		if value = strings.TrimSpace(value); value != "" {
			if fields == nil {
				fields = map[string]string{}
			}
			fields[name] = value
		}
	}
	for _, field := range slices.Sorted(maps.Keys(counts)) {
		if limit := drivers.FieldLimit(field); limit == 0 {
			return nil, fault.Errorf(fault.Invalid, "no kind of cluster takes the request field %q", display.Sanitize(field))
		} else if counts[field] > limit {
			return nil, fault.Errorf(fault.Invalid, "the request has more values of %s than the limit of %d", field, limit)
		}
	}
	return fields, nil
}

// CleanImage trims the name of an image, and refuses one that could break out of a template.
func CleanImage(typed string) (image string, err error) {
	image = cleanValue("image", typed, &err)
	return image, err
}

// cleanValue trims text that will be written into an object, and keeps the first failure in err.
func cleanValue(noun, text string, err *error) string {
	if text = strings.TrimSpace(text); !imagePattern.MatchString(text) {
		*err = cmp.Or(*err, fault.Errorf(fault.Invalid, "the %s %q must be one line of at most 1000 characters, with no quote or backslash", noun, display.Sanitize(text)))
	}
	return text
}
