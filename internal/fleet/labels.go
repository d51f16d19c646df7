package fleet

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/display"
	"slipway/internal/fault"
)

const maxLabels = 64

var (
	labelKey   = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._/-]{0,316}$`)
	labelValue = regexp.MustCompile(`^[A-Za-z0-9._-]{0,63}$`)
)

// CleanLabels trims labels, and holds them to the characters and lengths that Kubernetes allows.
func CleanLabels(labels map[string]string) (map[string]string, error) {
	if len(labels) > maxLabels {
		return nil, fault.Errorf(fault.Invalid, "%d labels are more than the limit of %d", len(labels), maxLabels)
	}
	clean := make(map[string]string, len(labels))
	for _, typed := range slices.Sorted(maps.Keys(labels)) {
		key, value := strings.TrimSpace(typed), strings.TrimSpace(labels[typed])
		if !labelKey.MatchString(key) || !labelValue.MatchString(value) {
			return nil, fault.Errorf(fault.Invalid, "the label %q may hold only letters, digits and . _ -, with at most 63 in its value and 317 in its key", display.Sanitize(key+"="+value))
		}
		if _, twice := clean[key]; twice {
			return nil, fault.Errorf(fault.Invalid, "the label %q is given twice", key)
		}
		clean[key] = value
	}
	return clean, nil
}
