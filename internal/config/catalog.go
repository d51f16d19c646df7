package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/input"
)

const maxCatalog = 1000

type catalogConfig struct {
	Version  string               `yaml:"version"`
	Selector yaml.Node            `yaml:"selector"`
	Released string               `yaml:"released"`
	Images   map[string]string    `yaml:"images"`
	Groups   []catalogGroupConfig `yaml:"groups"`
}

type catalogGroupConfig struct {
	Name            string            `yaml:"name"`
	Arch            string            `yaml:"arch"`
	Images          map[string]string `yaml:"images"`
	TemplateVersion string            `yaml:"launchTemplateVersion"`
}

// catalog refuses an entry that an earlier one always overrules. Another patch of the same minor is fine, because a rollout can name it.
func (c File) catalog(e *entry) fleet.Catalog {
	catalog := readList(e, "catalog", c.Catalog, maxCatalog, c.readCatalogEntry)
	if i, j, found := findShadowed(catalog, func(earlier, later fleet.CatalogEntry) bool {
		return earlier.Version == later.Version && earlier.Selector.Covers(later.Selector)
	}); found {
		e.refuse(fmt.Sprintf("catalog[%d]", i),
			"it is never reached, since catalog[%d] has %s for all the same clusters: put the narrower selector first, or join the two", j, catalog[i].Version)
	}
	return catalog
}

func (c File) readCatalogEntry(item catalogConfig, e *entry) fleet.CatalogEntry {
	read := fleet.CatalogEntry{
		Version: value(e, "version", item.Version, fleet.ParseVersion), Selector: value(e, "selector", item.Selector, parseSelector),
		Released: value(e, "released", item.Released, parseReleased), Images: c.readImages(item.Images, e),
		Groups: readList(e, "groups", item.Groups, maxRules, c.readCatalogGroup),
	}
	if i, j, found := findShadowed(read.Groups, overrules); found {
		e.refuse(fmt.Sprintf("groups[%d]", i), "it is never reached, since groups[%d] matches all the same groups: put the narrower one first, or join the two", j)
	}
	return read
}

// overrules reports whether an earlier entry matches every group that a later one does, and has all that the later one gives.
func overrules(earlier, later fleet.CatalogGroup) bool {
	for provider := range later.Images {
		if earlier.Images[provider] == "" {
			return false
		}
	}
	return (earlier.Name == "" || strings.EqualFold(earlier.Name, later.Name)) && (earlier.Arch == "" || earlier.Arch == later.Arch) &&
		(earlier.TemplateVersion != "" || later.TemplateVersion == "")
}

func (c File) readCatalogGroup(item catalogGroupConfig, e *entry) fleet.CatalogGroup {
	group := fleet.CatalogGroup{
		Arch: value(e, "arch", item.Arch, parseArch), Images: c.readImages(item.Images, e),
		TemplateVersion: value(e, "launchTemplateVersion", item.TemplateVersion, parseTemplateVersion),
	}
	if strings.TrimSpace(item.Name) != "" {
		group.Name = value(e, "name", item.Name, input.CleanName)
	} else if group.Arch == "" {
		e.refuse("name", "give a name, an arch or both")
	}
	if len(group.Images) == 0 && group.TemplateVersion == "" {
		e.refuse("images", "give images, a launchTemplateVersion or both")
	}
	return group
}

func (c File) readImages(typed map[string]string, e *entry) (images map[string]string) {
	if len(typed) > 0 {
		images = map[string]string{}
	}
	for _, key := range slices.Sorted(maps.Keys(typed)) {
		provider := value(e, "images", key, c.parseProvider)
		if images[provider] != "" {
			e.refuse("images", "%s is listed twice", provider)
		}
		if images[provider] = value(e, "images."+provider, typed[key], fleet.CleanImage); images[provider] == "" {
			e.refuse("images."+provider, "the image is empty")
		}
	}
	return images
}

func parseReleased(typed string) (time.Time, error) {
	if strings.TrimSpace(typed) == "" {
		return time.Time{}, nil
	}
	at, err := parseMoment(typed, time.UTC, 0)
	return at.UTC(), err
}

// parseArch returns an architecture as a Node reports it, and also accepts the names that uname and EC2 use.
func parseArch(typed string) (string, error) {
	switch input.Keyword(typed) {
	case "x86_64", "x86-64":
		return "amd64", nil
	case "aarch64":
		return "arm64", nil
	}
	return input.ParseChoice("known architecture", typed, []string{"amd64", "arm64", "arm", "ppc64le", "s390x", "riscv64"})
}

func parseTemplateVersion(typed string) (string, error) {
	text := strings.TrimSpace(typed)
	if text == "" {
		return "", nil
	}
	if strings.HasPrefix(text, "$") {
		return "", errors.New("it must be a number, since $Latest and $Default can change between two waves")
	}
	version, err := strconv.ParseInt(text, 10, 64)
	if err != nil || version < 1 {
		return "", fmt.Errorf("it must be a whole number from 1, not %q", display.Sanitize(typed))
	}
	return strconv.FormatInt(version, 10), nil
}

// missingMinors lists the minors that lie between two of the catalog's, and have no entry. A rollout cannot pass them.
func missingMinors(catalog fleet.Catalog) (missing []string) {
	versions := make([]fleet.Version, len(catalog))
	for i, entry := range catalog {
		versions[i] = entry.Version
	}
	slices.SortFunc(versions, fleet.Version.Compare)
	for i := 1; i < len(versions); i++ {
		first, last := fleet.Version{Major: versions[i-1].Major, Minor: versions[i-1].Minor + 1}, fleet.Version{Major: versions[i].Major, Minor: versions[i].Minor - 1}
		switch {
		case first.Major != last.Major || first.Minor > last.Minor:
		case first == last:
			missing = append(missing, first.Series())
		default:
			missing = append(missing, first.Series()+" to "+last.Series())
		}
	}
	return missing
}
