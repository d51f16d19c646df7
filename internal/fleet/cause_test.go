package fleet_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func TestTheManualHasEachCauseUnderItsOwnAnchor(t *testing.T) {
	page, err := os.ReadFile("../../docs/causes.md")
	testkit.WantEqual(t, err, nil)
	_, causes, _ := strings.Cut(string(page), "## Found by preflight")
	testkit.WantEqual(t, strings.Count(causes, "\n### "), len(fleet.Causes))
	for _, a := range fleet.Causes {
		if section := fmt.Sprintf("\n### %s\n\n**%s.** %s\n", a.Cause, a.Title, a.Remedy); !strings.Contains(causes, section) {
			t.Errorf("it lacks:%s", section)
		}
	}
}

func TestACommandIsSafeToPasteWhateverAnObjectIsNamed(t *testing.T) {
	testkit.WantEqual(t, fleet.Kubectl("get", "pod", "a'; $(b)\nc", ""), `kubectl get pod 'a'\''; $(b) c' ''`)
}
