package machineimage

import (
	"testing"

	"slipway/internal/testkit"
)

// Whatever is typed, it is refused or pinned, and the changes alone lead there.
func FuzzChanges(f *testing.F) {
	for _, image := range []string{"ami-1", uuid1, "tags:a,b", "g/n/1.34.1", "p:o:s:latest", "http://i/new " + sha256, "9001", "a/"} {
		f.Add(image)
	}
	f.Fuzz(func(t *testing.T, image string) {
		for provider, spec := range map[string]string{
			"AWS": "{}", "Azure": gallery, "GCP": "image: a/b", "Metal3": bareMetal, "Nutanix": "imageLookup: {baseOS: a}",
			"OpenStack": "image: {filter: {tags: [a]}}", "Proxmox": "{templateSelector: {matchTags: [a]}, sourceNode: a}",
		} {
			field, object := fieldOf(provider), templateOf(spec)
			changes, pin, err := field.Changes(object, image)
			if err != nil || image == "" {
				continue
			}
			for _, c := range changes {
				testkit.Check(Apply(object, c))
			}
			if got := field.Read(object); got != pin || got.Image == "" {
				t.Errorf("%s: %q gives %+v, and the changes %v give %+v", provider, image, pin, changes, got)
			}
		}
	})
}
