package manifest

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/kube"
)

// Values are spelled here as in a fleet.Change: "" is unset, and kube.Empty is the empty string.

func valueOf(text string) string { return cmp.Or(text, kube.Empty) }

func textOf(value string) string {
	if value == kube.Empty {
		return ""
	}
	return value
}

var version = regexp.MustCompile(`^v?\d+\.\d+`)

// spelledAs gives a version the "v" of the file's value, or takes it away. The name of an image is never respelled.
func (t target) spelledAs(current, value string) string {
	if !strings.HasSuffix(strings.ToLower(t.Field), "version") || !version.MatchString(current) || !version.MatchString(value) {
		return value
	}
	if value = strings.TrimPrefix(value, "v"); current[0] == 'v' {
		return "v" + value
	}
	return value
}

// next returns what must replace the file's value, which is that value itself if it is new already.
func (t target) next(current, place string) (string, error) {
	from, to := t.spelledAs(current, t.Old), t.spelledAs(current, t.New)
	switch {
	case current == to, current == from:
		return to, nil
	case textOf(current) == "" && to == "":
		return current, nil
	case textOf(current) == "" && textOf(from) == "":
		return to, nil
	case strings.Contains(current, "${") || strings.Contains(current, "{{"):
		return "", fault.Errorf(fault.Conflict, "%s comes from a variable in %s: %s", t, place, t.markVariable())
	}
	return "", fault.Errorf(fault.Conflict, "%s is %s in %s, but the plan changes it from %s to %s: bring the repository and the cluster into step, or %s",
		t, quote(current), place, quote(t.Old), quote(t.New), byHand)
}

func (t target) markVariable() string {
	if !t.markable() {
		return byHand
	}
	return `put "` + t.mark() + `" on the line that sets the variable`
}

func quote(value string) string { return cmp.Or(display.Sanitize(value), "unset") }

var decimal = regexp.MustCompile(`^\d+(\.\d+)?$`)

// isExactNumber reports whether text is the same after it is read as a number and printed: 1.29 is, and 1.30 is not.
func isExactNumber(text string) bool {
	n, err := strconv.ParseFloat(text, 64)
	return err == nil && decimal.MatchString(text) && strconv.FormatFloat(n, 'f', -1, 64) == text
}

func isBool(text string) bool { return text == "true" || text == "false" }
