package fleet_test

import (
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func TestAKubeconfigIsLoggedAsAPlaceholder(t *testing.T) {
	target := fleet.Target{Kubeconfig: fleet.Kubeconfig("token: hunter2")}
	var text, structured strings.Builder
	slog.New(slog.NewTextHandler(&text, nil)).Info("", "target", target)
	slog.New(slog.NewJSONHandler(&structured, nil)).Info("", "target", target)
	for _, line := range []string{text.String(), structured.String(), fmt.Sprint(target)} {
		if !strings.Contains(line, "[kubeconfig]") || strings.Contains(line, "hunter2") {
			t.Errorf("the log says %s", line)
		}
	}
}

func TestOnlyADiscoveredClusterWithoutARefusalCanBeUpgraded(t *testing.T) {
	testkit.WantEqual(t, fleet.Cluster{Kind: fleet.CAPI}.WhyNotUpgradable(), "")
	for cause, c := range map[string]fleet.Cluster{
		"Flux owns it":                  {Kind: fleet.CAPI, Source: fleet.Source{Refusal: "Flux owns it"}},
		"this management cluster":       {Kind: fleet.External, Report: fleet.Report{ClusterAPI: "v1beta2"}},
		"import its management cluster": {Kind: fleet.External},
	} {
		if why := c.WhyNotUpgradable(); !strings.Contains(why, cause) {
			t.Errorf("the reason is %q, want %q in it", why, cause)
		}
	}
}

func TestLabelsAreTrimmed(t *testing.T) {
	padded := " example.com/env "
	got, err := fleet.CleanLabels(map[string]string{padded: " prod\n", "canary": ""})
	if err != nil {
		t.Fatal(err)
	}
	testkit.WantEqual(t, got, map[string]string{"example.com/env": "prod", "canary": ""})
}

func TestABadLabelIsNamed(t *testing.T) {
	many := map[string]string{}
	for i := range 65 {
		many[strconv.Itoa(i)] = ""
	}
	for cause, labels := range map[string]map[string]string{
		`"team=a b"`:           {"team": "a b"},
		`"=prod"`:              {"": "prod"},
		"at most 63":           {"env": strings.Repeat("a", 64)},
		`"env" is given twice`: {"env": "a", "env\t": "b"},
		"the limit of 64":      many,
	} {
		_, err := fleet.CleanLabels(labels)
		testkit.WantError(t, err, fault.Invalid, cause)
	}
}
