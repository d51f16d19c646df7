package ekstypes

import (
	"regexp"
	"strings"

	"slipway/internal/display"
	"slipway/internal/fault"
)

var clusterName = regexp.MustCompile(`^([0-9A-Za-z][\w-]{0,99})?$`)

// CleanName trims the name of an EKS cluster. Its letter case counts.
func CleanName(typed string) (string, error) {
	name := strings.TrimSpace(typed)
	if !clusterName.MatchString(name) {
		return "", fault.Errorf(fault.Invalid, "%q is not the name of an EKS cluster: it has at most 100 letters, digits and _ -", display.Sanitize(typed))
	}
	return name, nil
}
