package machineimage

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

const arm64 = "arm64"

// GPU is the platform of a machine with any accelerator. An ordinary image boots there, but may lack its drivers.
const GPU = "GPU"

var (
	docker = single("customImage", aContainerImage)

	supervisor = single("imageName", form{"the name of a VirtualMachineImage, and no inventory path", func(v string) bool {
		return aName.fits(v) && !strings.Contains(v, "/")
	}})
)

var vSphere = Field{
	read: func(s *spec) Pin {
		pin := pinOf(s.get("template"))
		if len(s.list("pciDevices")) > 0 {
			pin.Platform = GPU
		}
		return pin
	},
	write: func(s *spec, image string) error { return s.setAs(aName, "template", image) },
}

// fixedLookup returns the format of a lookup that finds the same image for every version, or "".
func fixedLookup(format string) string {
	if strings.Contains(format, "K8sVersion") {
		return ""
	}
	return format
}

var (
	graviton = regexp.MustCompile(`^(a1|[a-z]+\d+g[a-z]*)\.`)
	awsGPU   = regexp.MustCompile(`^(g|gr|p|dl|inf|trn|vt)\d`)
)

var aws = Field{
	read: func(s *spec) Pin {
		pin := pinOf(cmp.Or(s.get("ami.id"), fixedLookup(s.get("imageLookupFormat"))))
		if pin.Image == "" {
			pin.Lookup = strings.Join(strings.Fields(s.get("ami.eksLookupType")+" "+s.get("imageLookupBaseOS")+" "+s.get("imageLookupFormat")), " ")
		}
		switch instance := s.get("instanceType"); {
		case graviton.MatchString(instance):
			pin.Platform = arm64
		case awsGPU.MatchString(instance):
			pin.Platform = GPU
		}
		return pin
	},
	write: func(s *spec, image string) error { return s.setAs(anAMI, "ami.id", image) },
}

// eksNodeGroup pins a release of an EKS-optimized AMI, or else an AMI in its launch template.
var eksNodeGroup = Field{
	read: func(s *spec) Pin {
		pin := aws.under(s.root + "awsLaunchTemplate.").Read(s.object)
		if pin.Image == "" {
			pin.Image, pin.Value, pin.Lookup = s.get("amiVersion"), s.get("amiVersion"), cmp.Or(pin.Lookup, s.get("amiType"))
		}
		return pin
	},
	write: func(s *spec, image string) error {
		if s.has("awsLaunchTemplate") && (!s.has("amiVersion") || s.has("awsLaunchTemplate.ami.id")) {
			return s.setAs(anAMI, "awsLaunchTemplate.ami.id", image)
		}
		return s.setAs(form{"a release such as 1.34.1-20251103", amiRelease.MatchString}, "amiVersion", image)
	},
}

var amiRelease = regexp.MustCompile(`^\d+\.\d+(\.\d+)?-[\w.]+$`)

var cloudStack = Field{
	read: func(s *spec) Pin { return pinOf(cmp.Or(s.get("template.name"), s.get("template.id"))) },
	write: func(s *spec, image string) error {
		if aUUID.fits(image) || s.has("template.id") && !s.has("template.name") {
			defer s.clear("template.name")
			return s.setAs(aUUID, "template.id", strings.ToLower(image))
		}
		defer s.clear("template.id")
		return s.setAs(aName, "template.name", image)
	},
}

var (
	aGCPImage = matching("a reference such as projects/PROJECT/global/images/NAME", `^(https://[\w./-]+/)?[\w.:-]+(/[\w.:-]+)*$`)
	gcpArm    = regexp.MustCompile(`^[a-z]\da-`)
	gcpGPU    = regexp.MustCompile(`^[ag]\d`) // these machine series have built-in GPUs
)

var gcp = Field{
	read: func(s *spec) Pin {
		pin := pinOf(cmp.Or(s.get("image"), s.get("imageFamily")))
		switch instance := s.get("instanceType"); {
		case gcpArm.MatchString(instance):
			pin.Platform = arm64
		case gcpGPU.MatchString(instance), len(s.list("guestAccelerators")) > 0:
			pin.Platform = GPU
		}
		return pin
	},
	write: func(s *spec, image string) error {
		old := cmp.Or(s.get("image"), s.get("imageFamily"))
		if !strings.Contains(image, "/") { // Compute Engine needs a full reference, so a bare name gets the old image's prefix
			if old == "" || !aName.fits(image) {
				return unfit("image takes %s", aGCPImage.name)
			}
			image = old[:strings.LastIndex(old, "/")+1] + image
		}
		if !s.has("image") && strings.Contains(image, "/family/") {
			return s.setAs(aGCPImage, "imageFamily", image)
		}
		defer s.clear("imageFamily")
		return s.setAs(aGCPImage, "image", image)
	},
}

// A URL needs an imageURLCommand to install it, so a template never switches between imageURL and imageName.
var hetzner = Field{
	read: func(s *spec) Pin { return pinOf(cmp.Or(s.get("imageURL"), s.get("imageName"))) },
	write: func(s *spec, image string) error {
		if s.has("imageURL") {
			return s.setAs(aURL, "imageURL", image)
		}
		return s.setAs(aName, "imageName", image)
	},
}

// The schema wants exactly one of image and imageLookup, and in image the one field that its type names.
var nutanix = Field{
	read: func(s *spec) Pin {
		pin := pinOf(cmp.Or(s.get("image.name"), s.get("image.uuid"), fixedLookup(s.get("imageLookup.format"))))
		if pin.Image == "" {
			pin.Lookup = strings.TrimSpace(s.get("imageLookup.baseOS") + " " + s.get("imageLookup.format"))
		}
		return pin
	},
	write: func(s *spec, image string) error {
		f, by, other := aName, "name", "image.uuid"
		if aUUID.fits(image) || s.get("image.type") == "uuid" {
			f, by, other, image = aUUID, "uuid", "image.name", strings.ToLower(image)
		}
		err := s.setAs(f, "image."+by, image)
		s.set("image.type", by)
		s.clear(other, "imageLookup")
		return err
	},
}

var versionTag = regexp.MustCompile(`(^|[^\d.])1[._-][2-5]\d(\D|$)`)

// The schema allows one of id, imageRef and filter. A filter's name and tags must all match.
var openStack = Field{
	read: func(s *spec) Pin {
		tags := s.tags("image.filter.tags")
		pin := pinOf(cmp.Or(s.get("image.id"), s.get("image.imageRef.name"), s.get("image.filter.name"), spellTags(tags)))
		if s.has("image.filter.name") {
			pin.Lookup = spellTags(slices.Sorted(slices.Values(slices.DeleteFunc(tags, versionTag.MatchString))))
		}
		return pin
	},
	write: func(s *spec, image string) error {
		switch tags := parseTags(image); {
		case tags != nil:
			s.setTags("image.filter.tags", tags)
			s.clear("image.filter.name", "image.id", "image.imageRef")
			return nil
		case aUUID.fits(image), s.has("image.id"):
			defer s.clear("image.filter", "image.imageRef")
			return s.setAs(aUUID, "image.id", strings.ToLower(image))
		case s.has("image.imageRef"):
			return s.setAs(anObject, "image.imageRef.name", image)
		}
		// The tags that picked the old image would rule out the new one.
		var kept []string
		if s.has("image.filter.name") {
			kept = slices.DeleteFunc(s.tags("image.filter.tags"), versionTag.MatchString)
		}
		defer s.setTags("image.filter.tags", kept)
		return s.setAs(aName, "image.filter.name", image)
	},
}

var proxmox = Field{
	read: func(s *spec) Pin {
		return pinOf(cmp.Or(s.get("templateID"), spellTags(s.tags("templateSelector.matchTags"))))
	},
	write: func(s *spec, image string) error {
		switch tags := parseTags(image); {
		case tags != nil && !s.has("templateID"):
			s.setTags("templateSelector.matchTags", tags)
			return nil
		case !s.has("templateID") && !s.has("sourceNode"):
			return unfit("it has no sourceNode for a templateID, so its templateSelector takes tags, as in tags:ubuntu,v1.34.1")
		}
		defer s.clear("templateSelector")
		return s.setNumber("templateID", image)
	},
}
