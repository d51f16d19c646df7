package fleet

import (
	"regexp"
	"strings"

	"slipway/internal/display"
)

// Diagnosis explains why a step is waiting, as close to the root cause as the evidence allows.
type Diagnosis struct {
	Cause   Cause  `json:"cause"`
	Machine string `json:"machine,omitempty"` // the machine that it concerns, if any
	// Summary names the objects, as in "PodDisruptionBudget shop/web blocks the eviction of pod shop/web-1 from Node w-2".
	Summary  string   `json:"summary"`
	Evidence []string `json:"evidence,omitempty"`
	Command  string   `json:"command,omitempty"` // a read-only command that shows more
	// OnManagement is set if the command must run against the management cluster.
	OnManagement bool `json:"onManagement,omitempty"`
	// Alarm is set if this would not happen in a healthy roll, even briefly.
	Alarm bool `json:"alarm,omitempty"`
}

var plainWord = regexp.MustCompile(`^[\w./:=,@+-]+$`)

// Kubectl returns a command with quoted arguments, so that it is safe to paste even if they came from a cluster.
func Kubectl(args ...string) string { return Command("kubectl", args...) }

// Command is like Kubectl, for any program.
func Command(program string, args ...string) string {
	words := []string{program}
	for _, arg := range args {
		if !plainWord.MatchString(arg) {
			arg = "'" + strings.ReplaceAll(display.Sanitize(arg), "'", `'\''`) + "'"
		}
		words = append(words, arg)
	}
	return strings.Join(words, " ")
}
