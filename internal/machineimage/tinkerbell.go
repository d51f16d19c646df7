package machineimage

import (
	"regexp"
	"strings"

	"slipway/internal/fleet"
)

// Tinkerbell's image is one line of a workflow held in a string. The rest
// of that string may hold passwords, so a plan shows only this line.
const (
	workflow      = "templateOverride"
	workflowImage = ".IMG_URL"
)

var workflowLine = regexp.MustCompile(`(?m)^(\s*IMG_URL:[ \t]*["']?)([^\s"']+)`)

var tinkerbell = Field{
	read: func(s *spec) Pin {
		if s.has(workflow) && !s.has(workflow+workflowImage) {
			return Pin{Unknown: "has no IMG_URL in its " + workflow}
		}
		return pinOf(s.get(workflow + workflowImage))
	},
	write: func(s *spec, image string) error {
		switch old := s.get(workflow + workflowImage); {
		case old == "":
			return unfit("it has no IMG_URL in its %s for the image to replace", workflow)
		case strings.ContainsAny(image, " \t\"'"): // which would end the value early
			return unfit("it has a character that IMG_URL cannot hold")
		case aURL.fits(old):
			return s.setAs(aURL, workflow+workflowImage, image)
		}
		s.set(workflow+workflowImage, image)
		return nil
	},
}

func imageIn(workflow string) string {
	if match := workflowLine.FindStringSubmatch(workflow); match != nil {
		return match[2]
	}
	return ""
}

// withImage replaces only the IMG_URL lines with the old image. Others may name firmware, for example.
func withImage(workflow string, c fleet.Change) string {
	return workflowLine.ReplaceAllStringFunc(workflow, func(line string) string {
		if match := workflowLine.FindStringSubmatch(line); match[2] == c.Old {
			return match[1] + c.New
		}
		return line
	})
}
