package fleet

import (
	"regexp"
	"strings"

	"slipway/internal/display"
)

// Diagnosis is why a step waits, as near to the root as the evidence goes.
type Diagnosis struct {
	Cause   Cause  `json:"cause"`
	Machine string `json:"machine,omitempty"` // whose tile it belongs on, if any
	// Summary names the objects, as in "PodDisruptionBudget shop/web blocks the eviction of pod shop/web-1 from Node w-2".
	Summary  string   `json:"summary"`
	Evidence []string `json:"evidence,omitempty"`
	Command  string   `json:"command,omitempty"` // that shows more, and changes nothing
	// OnManagement says that the command is for the management cluster, and not for the one that is upgraded.
	OnManagement bool `json:"onManagement,omitempty"`
	// Alarm is set unless a healthy roll could look like this for a while.
	Alarm bool `json:"alarm,omitempty"`
}

var plainWord = regexp.MustCompile(`^[\w./:=,@+-]+$`)

// Kubectl returns a command that is safe to paste, whatever a cluster has put in its arguments.
func Kubectl(args ...string) string { return Command("kubectl", args...) }

// Command is Kubectl for any program.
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
