package fleet_test

import (
	"strings"
	"testing"
	"time"

	"slipway/internal/fleet"
)

func TestQuotedTextIsOneShortPrintableLine(t *testing.T) {
	for text, want := range map[string]string{
		"  drain:\r\n\t* pod a ": "drain: * pod a",
		"a\x1b[31m\x00b\u202ec":  "a [31m b c",
		"bad \xff byte":          "bad \ufffd byte",
		strings.Repeat("é", 300): strings.Repeat("é", 300),
		strings.Repeat("é", 301): strings.Repeat("é", 300) + "…",
	} {
		wantEqual(t, fleet.Sanitize(text), want)
	}
}

func TestAListIsSortedAndCapped(t *testing.T) {
	for names, want := range map[string]string{
		"":          "",
		"a":         "a",
		"b a":       "a and b",
		"d c b a":   "a, b, c and d",
		"e d c b a": "a, b, c and 2 more",
	} {
		list := strings.Fields(names)
		wantEqual(t, fleet.ListNames(list), want)
		wantEqual(t, strings.Join(list, " "), names)
	}
}

func TestOnlyOneOfAThingIsSingular(t *testing.T) {
	for n, want := range []string{"0 pods", "1 pod", "2 pods"} {
		wantEqual(t, fleet.Count(n, "pod"), want)
	}
}

func TestASpanIsAsCoarseAsSpeech(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Hour:                 "0 s",
		time.Minute - 1:            "59 s",
		time.Minute:                "1 min",
		time.Hour:                  "1 h 0 min",
		48*time.Hour - time.Second: "47 h 59 min",
		48 * time.Hour:             "2 days",
	} {
		wantEqual(t, fleet.Duration(d), want)
	}
}

func TestANameInAnyScriptIsTrimmedAndKept(t *testing.T) {
	for _, name := range []string{"prod-1", "ana@example.com", "Zoë Ng", "本番", "arn:aws:eks:eu-west-1:1:cluster/prod", strings.Repeat("a", 253)} {
		got, err := fleet.CleanName(" " + name + "\r\n")
		if got != name || err != nil {
			t.Errorf("CleanName(%q) = %q, %v", name, got, err)
		}
	}
}

func TestANameThatIsNotPlainTextIsRefused(t *testing.T) {
	_, err := fleet.CleanName(" ")
	wantError(t, err, fleet.Invalid, "required")
	for _, name := range []string{fleet.System, "-rf", "a\nb", "a<b>", "a\u202eb", strings.Repeat("a", 254)} {
		_, err := fleet.CleanName(name)
		wantError(t, err, fleet.Invalid, "must start with a letter or digit")
	}
}
