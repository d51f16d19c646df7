package config

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"slipway/internal/fleet"
)

func TestManagedByIsReadInOrder(t *testing.T) {
	s, err := configured(t, "managedBy:\r\n- {selector: {env: lab}, tool: ' None'}\r\n- {selector: 'env = prod', tool: argo-cd}\r\n- {tool: terraform}\r\n")
	want := fleet.ManagedBy{{Selector: "env=lab", Tool: fleet.NoTool}, {Selector: "env=prod", Tool: fleet.ArgoCD}, {Tool: "Terraform"}}
	if diff := cmp.Diff(want, s.Rules.ManagedBy); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestABadEntryOfManagedByIsNamed(t *testing.T) {
	for entries, cause := range map[string]string{
		"{selector: env=prod}":                           "say none to have Slipway write",
		"{tool: false}":                                  `managedBy[0].tool: "false" is not a tool`,
		"{selector: 'a b', tool: Helm}":                  "managedBy[0].selector",
		"{tool: none}, {selector: env=prod, tool: Helm}": "managedBy[1]: it is never reached",
	} {
		if _, err := configured(t, "managedBy: ["+entries+"]"); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", entries, err, cause)
		}
	}
}
