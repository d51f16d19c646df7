package machineimage

import (
	"regexp"
	"slices"
	"strings"
)

// azureSource is one of the ways to name an image part by part. The last part is its version.
type azureSource struct {
	field, separator string
	parts            []string
}

var (
	computeGallery = azureSource{"image.computeGallery", "/", []string{"gallery", "name", "version"}}
	sharedGallery  = azureSource{"image.sharedGallery", "/", []string{"gallery", "name", "version"}}
	marketplace    = azureSource{"image.marketplace", ":", []string{"publisher", "offer", "sku", "version"}}
	azureSources   = []azureSource{computeGallery, sharedGallery, marketplace}

	azureID      = regexp.MustCompile(`^(?i)/(subscriptions|CommunityGalleries|SharedGalleries)(/[^/\s]+){3,}$`)
	azureVersion = regexp.MustCompile(`^(\d+\.\d+\.\d+|latest)$`)
	azurePart    = regexp.MustCompile(`^[\w.-]+$`)
	azureArm     = regexp.MustCompile(`^(?i)Standard_[a-z]+\d+p`)
)

// The provider's webhook allows one source.
var azure = Field{read: readAzure, write: writeAzure}

func readAzure(s *spec) Pin {
	pin := pinOf(s.get("image.id"))
	if source, ok := azureSourceOf(s); ok && pin.Image == "" {
		var parts []string
		for _, part := range source.parts {
			parts = append(parts, s.get(source.field+"."+part))
		}
		pin = Pin{Image: strings.Join(parts, source.separator), Value: parts[len(parts)-1]}
	}
	switch {
	case strings.EqualFold(s.get("osDisk.osType"), "Windows"):
		pin.Platform = "Windows"
	case azureArm.MatchString(s.get("vmSize")):
		pin.Platform = arm64
	case strings.HasPrefix(strings.ToLower(s.get("vmSize")), "standard_n"):
		pin.Platform = GPU
	}
	return pin
}

func azureSourceOf(s *spec) (azureSource, bool) {
	if i := slices.IndexFunc(azureSources, func(source azureSource) bool { return s.has(source.field) }); i >= 0 {
		return azureSources[i], true
	}
	return azureSource{}, false
}

func writeAzure(s *spec, image string) error {
	if azureID.MatchString(image) {
		s.set("image.id", image)
		s.clear(computeGallery.field, sharedGallery.field, marketplace.field)
		return nil
	}
	present, has := azureSourceOf(s)
	if version := strings.TrimPrefix(strings.ToLower(image), "v"); has && azureVersion.MatchString(version) {
		s.set(present.field+".version", version)
		return nil
	}
	// The present source comes first, so that a shared gallery stays one.
	for _, source := range []azureSource{present, computeGallery, marketplace} {
		if source.write(s, image) {
			return nil
		}
	}
	return unfit("image takes an ID such as /subscriptions/…, GALLERY/NAME/VERSION, PUBLISHER:OFFER:SKU:VERSION, or a version such as 1.34.1 of the gallery or marketplace image that it has")
}

// write reports false, and changes nothing, if the image is not spelled in the source's way.
func (a azureSource) write(s *spec, image string) bool {
	values := strings.Split(image, a.separator)
	if len(values) != len(a.parts) || !azureVersion.MatchString(values[len(values)-1]) || slices.ContainsFunc(values, func(v string) bool { return !azurePart.MatchString(v) }) {
		return false
	}
	for i, part := range slices.Backward(a.parts) {
		s.set(a.field+"."+part, values[i])
	}
	s.clear("image.id")
	for _, other := range azureSources {
		if other.field != a.field {
			s.clear(other.field)
		}
	}
	return true
}
