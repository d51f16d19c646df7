package eks

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"slipway/internal/testkit"
)

// offerOf reads a list of versions, in which a * marks the default.
func offerOf(list string) (o offer) {
	for _, version := range strings.Fields(list) {
		version, byDefault := strings.CutSuffix(version, "*")
		if o.versions = append(o.versions, version); byDefault {
			o.byDefault = version
		}
	}
	return o
}

func TestTheRouteOfAnAddon(t *testing.T) {
	for _, test := range []struct{ name, addon, installed, pinned, present, target, want string }{
		{"straight to the default", "dns", "v1.1.0", "", "", "v1.1.0 v1.2.0 v1.3.0* v1.4.0", "[] [v1.3.0]"},
		{"to a later build, by its number", "dns", "v1.1.0-b.9", "", "", "v1.1.0-b.9 v1.1.0-b.10*", "[] [v1.1.0-b.10]"},
		{"not to an earlier build", "dns", "v1.1.0-b.10", "", "", "v1.1.0-b.9* v1.1.0-b.10", "[] []"},
		{"past an older default, as little as it must", "dns", "v1.1.5", "", "", "v1.1.0* v1.2.0 v1.3.0", "[] [v1.2.0]"},
		{"nowhere from beyond them all", "dns", "v1.4.0", "", "", "v1.3.0*", "offers no version"},
		{"nowhere from what is no version", "dns", "latest", "", "", "v1.3.0*", "cannot be compared"},
		{"nowhere from what is no version, if that is supported", "dns", "latest", "", "", "latest v1.3.0*", "[] []"},

		{"not across a major while it is supported", "dns", "v4.8.0", "", "", "v4.8.0 v5.0.0*", "[] []"},
		{"within its major while any of that is supported", "dns", "v4.7.0", "", "", "v4.8.0 v5.0.0*", "[] [v4.8.0]"},
		{"across one major where it must", "dns", "v3.9.0", "", "", "v4.8.0 v5.0.0*", "[] [v4.8.0]"},
		{"to the default of the major that it must cross to", "dns", "v4.7.0", "", "", "v5.0.0 v5.1.0*", "[] [v5.1.0]"},
		{"across a major that is pinned", "dns", "v4.8.0", "v5.0.0", "", "v4.8.0 v5.0.0*", "[] [v5.0.0]"},

		{"first, to a goal that supports both", "dns", "v1.1.0", "", "v1.1.0 v1.2.0 v1.3.0 v1.4.0", "v1.2.0 v1.3.0* v1.4.0", "[v1.3.0] []"},
		{"first as far as both go, and then on", "dns", "v1.1.0", "", "v1.1.0 v1.2.0", "v1.2.0 v1.3.0*", "[v1.2.0] [v1.3.0]"},
		{"not first while it supports the target", "dns", "v1.1.0", "", "v1.1.0 v1.2.0", "v1.1.0 v1.2.0*", "[] [v1.2.0]"},
		{"not first past its pin", "dns", "v1.1.0", "v1.2.0", "v1.1.0 v1.3.0", "v1.2.0 v1.3.0*", "[] [v1.2.0]"},
		{"not first across a major", "dns", "v4.7.0", "", "v4.7.0 v5.0.0", "v4.8.0 v5.0.0*", "[] [v4.8.0]"},

		{"the CNI by the last build of each minor", vpcCNI, "v1.18.0", "", "", "v1.19.0 v1.20.1 v1.20.4 v1.21.1*", "[] [v1.19.0 v1.20.4 v1.21.1]"},
		{"the CNI up to a gap", vpcCNI, "v1.20.4", "", "", "v1.20.4 v1.21.1 v1.23.0*", "[] [v1.21.1]"},
		{"the CNI not over a gap", vpcCNI, "v1.16.0", "", "", "v1.19.0 v1.21.1*", "one minor at a time"},
		{"the CNI not over a gap to its pin", vpcCNI, "v1.20.4", "v1.23.0", "", "v1.20.4 v1.21.1 v1.23.0", "one minor at a time"},
		{"the CNI first, by minors that only the present has", vpcCNI, "v1.17.0", "", "v1.17.0 v1.18.0 v1.19.0", "v1.19.0 v1.20.0*", "[v1.18.0 v1.19.0] [v1.20.0]"},
	} {
		r, got := offers{offerOf(test.present), offerOf(test.target)}.route(addon{name: test.addon, version: test.installed}, test.pinned)
		if got == "" {
			got = fmt.Sprint(r.early, r.late)
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("%s: got %s, want %s", test.name, got, test.want)
		}
	}
}

func TestASchemaNamesTheSettingsThatItRefusesAndNeverTheirValues(t *testing.T) {
	const schema = `{"$schema": "http://json-schema.org/draft-06/schema#", "$ref": "#/definitions/Root", "definitions": {"Root": {
		"type": "object", "additionalProperties": false, "required": ["region"], "properties": {
			"region": {"type": "string", "pattern": "^eu"}, "replicas": {"type": "integer"},
			"env": {"type": "object", "additionalProperties": false, "properties": {"ON": {"type": "string", "format": "boolean"}}}}}}}`
	for configuration, want := range map[string]string{
		`{"region": "eu", "replicas": 2, "env": {"ON": "true"}}`: "",
		"\ufeffregion: eu\r\nreplicas: 2\r\n":                    "",
		`{"region": "eu", "env": {"OLD": "hunter2"}}`:            "$.env.OLD is not in the schema",
		`{"replicas": "hunter2"}`:                                `$.region is required and $.replicas fails the rule "type"`,
		`{"region": "hunter2"}`:                                  `$.region fails the rule "pattern"`,
	} {
		if got, err := invalidSettings(configuration, schema); got != want || err != nil {
			t.Errorf("%s: got %q and %v, want %q", configuration, got, err, want)
		}
	}
}

func TestWhatCannotBeValidatedIsAnErrorThatQuotesNothing(t *testing.T) {
	file := filepath.Join(t.TempDir(), "schema.json")
	testkit.Check(os.WriteFile(file, []byte("{}"), 0o600))
	for schema, configuration := range map[string]string{"No configuration support": "{}", `{"$ref": "file://` + file + `"}`: "{}", "{}": "{hunter2: ["} {
		if _, err := invalidSettings(configuration, schema); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s against %s: got %v", configuration, schema, err)
		}
	}
}
