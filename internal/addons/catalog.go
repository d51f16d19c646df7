// Package addons finds the add-ons of a cluster by their images, and holds what each of their releases supports.
package addons

import (
	"cmp"
	_ "embed" // for the data file
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"go.yaml.in/yaml/v3"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/input"
)

//go:embed addons.yaml
var data []byte

// The limits of the config's addons.
const (
	maxEntries  = 200
	maxImages   = 20  // of one entry
	maxReleases = 200 // of one entry
	maxText     = 300 // characters of source and of retired
)

// Entry is an add-on as the data file and the config write it. Versions are strings, so that an unquoted 1.30 is not read as 1.3.
type Entry struct {
	Name        string    `yaml:"name"`
	Images      []string  `yaml:"images"`
	Source      string    `yaml:"source"`
	AsOf        string    `yaml:"asOf"`
	NewestMinor string    `yaml:"newestMinor"`
	Retired     string    `yaml:"retired"`
	Releases    []Release `yaml:"releases"`

	Extend   bool `yaml:"extend"`   // adds to the built-in entry of that name, which is otherwise replaced
	Disabled bool `yaml:"disabled"` // removes the entry
}

var builtIn = sync.OnceValues(func() (fleet.AddonCatalog, error) {
	var file struct{ Addons []Entry }
	if err := yaml.Unmarshal(data, &file); err != nil {
		return nil, err
	}
	return apply(nil, file.Addons)
})

// Load returns the built-in catalog with the config's entries applied, sorted by name.
// An error starts with its place, as in "addons[0].releases[2].version".
func Load(extra []Entry) (fleet.AddonCatalog, error) {
	base, err := builtIn()
	if err != nil {
		return nil, err
	}
	return apply(base, extra)
}

func apply(base fleet.AddonCatalog, entries []Entry) (fleet.AddonCatalog, error) {
	if err := checkCount("addons", len(entries), maxEntries); err != nil {
		return nil, err
	}
	all := slices.Clone(base)
	claimed := map[string]int{} // the entry that has each name and each image
	for i, e := range entries {
		e.Name = input.Keyword(e.Name)
		a, images, err := e.read(base.Find(e.Name))
		if err != nil {
			return nil, fmt.Errorf("addons[%d].%w", i, err)
		}
		for _, key := range append([]string{"name: " + e.Name}, display.Strings(images, func(image string) string { return "images: " + image })...) {
			if other, taken := claimed[key]; taken && other != i {
				return nil, fmt.Errorf("addons[%d].%s is also in addons[%d]", i, key, other)
			}
			claimed[key] = i
		}
		all = slices.DeleteFunc(all, func(old fleet.Addon) bool { return old.Name == e.Name })
		if !e.Disabled {
			all = append(all, a)
		}
	}
	// An image that the config gives to one add-on is taken from any other.
	for i, a := range all {
		all[i].Images = slices.DeleteFunc(slices.Clone(a.Images), func(image string) bool {
			owner, taken := claimed["images: "+image]
			return taken && input.Keyword(entries[owner].Name) != a.Name
		})
	}
	slices.SortFunc(all, func(a, b fleet.Addon) int { return strings.Compare(a.Name, b.Name) })
	return all, nil
}

var namePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,62}$`)

// read returns the add-on, and the images that the entry itself names. The built-in add-on has no images if there is none.
func (e Entry) read(known fleet.Addon) (a fleet.Addon, images []string, err error) {
	isKnown := len(known.Images) > 0
	switch {
	case !namePattern.MatchString(e.Name):
		return a, nil, fmt.Errorf("name: it must be up to 63 ASCII letters, digits and . _ -, such as cert-manager, not %q", display.Sanitize(e.Name))
	case !isKnown && (e.Extend || e.Disabled && len(e.Images) == 0):
		return a, nil, fmt.Errorf("name: no built-in add-on is named %s", e.Name)
	case e.Disabled:
		return a, nil, nil
	case e.Extend:
		a = known
	case isKnown && (len(e.Images) == 0 || len(e.Releases) == 0):
		return a, nil, fmt.Errorf("extend: set it to true to add to the built-in %s, or give both images and releases to replace that", e.Name)
	case len(e.Images) == 0:
		return a, nil, errors.New("images: at least one is required, such as platform/billing-operator")
	}
	if err := cmp.Or(checkCount("images", len(e.Images), maxImages), checkCount("releases", len(e.Releases), maxReleases)); err != nil {
		return a, nil, err
	}
	for i, typed := range e.Images {
		image, err := parseRepository(typed)
		if err != nil {
			return a, nil, fmt.Errorf("images[%d]: %w", i, err)
		}
		images = append(images, image)
	}
	a.Name, a.Images = e.Name, slices.Concat(a.Images, images)
	if err := cmp.Or(
		set(&a.Source, "source", e.Source, parseText),
		set(&a.AsOf, "asOf", e.AsOf, parseDay),
		set(&a.NewestMinor, "newestMinor", e.NewestMinor, parseMinor),
		set(&a.Retired, "retired", e.Retired, parseNotice),
	); err != nil {
		return a, nil, err
	}
	a.Releases, err = addReleases(a.Releases, e.Releases)
	return a, images, err
}

// set parses what was typed under a key into a field. It leaves the field alone if nothing was.
func set[T any](field *T, key, typed string, parse func(string) (T, error)) (err error) {
	if typed = strings.TrimSpace(typed); typed == "" {
		return nil
	}
	if *field, err = parse(typed); err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}

func checkCount(key string, count, limit int) error {
	if count > limit {
		return fmt.Errorf("%s: it has %d entries, and the limit is %d", key, count, limit)
	}
	return nil
}

func parseText(typed string) (string, error) {
	switch text := display.OneLine(typed); {
	case display.Shorten(text, maxText) != text:
		return "", fmt.Errorf("it is longer than the limit of %d characters", maxText)
	case display.HasCredential(text):
		return "", errors.New("it has a URL with a credential, which every user would see")
	default:
		return text, nil
	}
}

// parseNotice refuses what YAML reads as a boolean, since "retired: false" would otherwise retire the add-on.
func parseNotice(typed string) (string, error) {
	if yaml.Unmarshal([]byte(typed), new(bool)) == nil {
		return "", errors.New("it must be a sentence that says what to use instead, or be left out")
	}
	return parseText(typed)
}

func parseDay(typed string) (time.Time, error) {
	day, err := time.Parse(time.DateOnly, typed)
	if err != nil {
		return day, fmt.Errorf("it must be a date such as 2026-08-22, not %q", display.Sanitize(typed))
	}
	return day, nil
}
