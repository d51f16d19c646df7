package preflight

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"slipway/internal/fleet"
)

// versionInName finds a Kubernetes version in an image name. A patch counts only after a dot, since "1-34-9" may be a build number.
var versionInName = regexp.MustCompile(`(?:^|[^\d.])1(?:\.([2-5]\d)(?:\.(\d{1,2}))?|[-_]([2-5]\d))(?:\D|$)`)

// lookalike matches text that could be mistaken for a Kubernetes version: Bottlerocket's own version, or a UUID.
var lookalike = regexp.MustCompile(`(?i)(bottlerocket|x86_64|aarch64)-v?1\.\d+\.\d+|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// versionsIn returns the matches of versionInName, ignoring a checksum after a URL.
func versionsIn(image string) [][]string {
	if url, _, _ := strings.Cut(image, " "); strings.Contains(url, "://") {
		image = url
	}
	return versionInName.FindAllStringSubmatch(lookalike.ReplaceAllString(image, ""), -1)
}

// MinorIn returns the Kubernetes minor in an image's name, or 0 if it has none or several.
func MinorIn(image string) (minor int) {
	for _, match := range versionsIn(image) {
		named, _ := strconv.Atoi(match[1] + match[3]) // they are digits
		if minor != 0 && named != minor {
			return 0
		}
		minor = named
	}
	return minor
}

// Images checks the versions in the plan's image names against its target. An image ID has no version, so it is reported as unchecked.
func Images(plan fleet.Plan) fleet.Result {
	to, anyPatch, _ := fleet.ParseTarget(plan.To) // the driver wrote it
	agrees := func(match []string) bool {
		return match[1]+match[3] == strconv.Itoa(to.Minor) && (anyPatch || match[2] == "" || match[2] == strconv.Itoa(to.Patch))
	}
	var wrong, unknown, silent []fleet.Offender
	vouched := false
	for _, image := range plan.UnknownImages {
		offender := fleet.Offender{Name: "The image of " + image.Of, Detail: image.Why}
		if image.Trusted {
			silent, vouched = append(silent, offender), true
		} else {
			unknown = append(unknown, offender)
		}
	}
	for _, image := range plan.Images {
		offender := fleet.Offender{Name: "The image of " + image.Of, Detail: image.Name}
		switch named := versionsIn(image.Name); {
		case len(named) == 0:
			silent = append(silent, offender)
		case !slices.ContainsFunc(named, agrees):
			wrong = append(wrong, offender)
		}
	}
	switch {
	case len(wrong) > 0 && len(unknown) > 0: // an override must name both
		return fleet.NewResult(fleet.CauseImage, fleet.Blocker, "An image's name has another version than "+plan.To+", and Slipway cannot tell another's", append(wrong, unknown...)...)
	case len(unknown) > 0:
		return fleet.NewResult(fleet.CauseImage, fleet.Blocker, "Slipway cannot tell which image new machines boot, so they may run the old kubelet: "+
			"name your own templates in controlPlaneTemplate and workerTemplates, or list the kind in the config's machineTemplates", unknown...)
	case len(wrong) > 0:
		return fleet.NewResult(fleet.CauseImage, fleet.Blocker, "An image's name has another version than "+plan.To, wrong...)
	case vouched:
		return fleet.NewResult(fleet.CauseImage, fleet.Unchecked, "Slipway has not seen the version of every image, so make sure that new machines run "+plan.To, silent...)
	case len(silent) > 0:
		return fleet.NewResult(fleet.CauseImage, fleet.Unchecked, "An image's name has no version, so make sure that it was built for "+plan.To, silent...)
	case len(plan.Images) == 0:
		return fleet.NewResult(fleet.CauseImage, fleet.Pass, "No group that gets a new version pins an image, so its provider picks one")
	}
	return fleet.NewResult(fleet.CauseImage, fleet.Pass, "Every image's name agrees with "+plan.To)
}
