package fleet_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"slipway/internal/eks"
	"slipway/internal/eksa"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

var updateReference = flag.Bool("update-reference", false, "write docs/reference/causes.md again")

func TestTheReferenceHasEachCauseUnderItsOwnAnchor(t *testing.T) {
	const (
		page   = "../../docs/reference/causes.md"
		marker = "<!-- The rest is generated: go test ./internal/fleet -run TestTheReference -update-reference -->\n"
	)
	sectionStartingAt := map[fleet.Cause]string{
		fleet.CauseUnsettled:  "Found by preflight",
		fleet.CauseDrain:      "Found by diagnosis",
		fleet.CauseAWS:        "Found on EKS",
		eks.CauseKarpenterAMI: "Found with Karpenter",
		eksa.CauseBundle:      "Found on EKS Anywhere",
	}
	var want strings.Builder
	for _, a := range fleet.Causes {
		if section, ok := sectionStartingAt[a.Cause]; ok {
			fmt.Fprintf(&want, "\n## %s\n", section)
		}
		fmt.Fprintf(&want, "\n### %s\n\n**%s.** %s\n", a.Cause, a.Title, a.Remedy)
	}
	intro, have, _ := strings.Cut(string(testkit.Must(os.ReadFile(page))), marker)
	if *updateReference {
		testkit.Check(os.WriteFile(page, []byte(intro+marker+want.String()), 0o644))
	} else if diff := cmp.Diff(have, want.String()); diff != "" {
		t.Errorf("docs/reference/causes.md is out of date. %s%s", marker, diff)
	}
}

func TestACommandIsSafeToPasteWhateverAnObjectIsNamed(t *testing.T) {
	testkit.WantEqual(t, fleet.Kubectl("get", "pod", "a'; $(b)\nc", ""), `kubectl get pod 'a'\''; $(b) c' ''`)
}
