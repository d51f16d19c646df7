package input_test

import (
	"strings"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/input"
	"slipway/internal/testkit"
)

func TestANameInAnyScriptIsTrimmedAndKept(t *testing.T) {
	for _, name := range []string{"prod-1", "ana@example.com", "Zoë Ng", "本番", "arn:aws:eks:eu-west-1:1:cluster/prod", strings.Repeat("a", 253)} {
		got, err := input.CleanName(" " + name + "\r\n")
		if got != name || err != nil {
			t.Errorf("CleanName(%q) = %q, %v", name, got, err)
		}
	}
}

func TestANameThatIsNotPlainTextIsRefused(t *testing.T) {
	_, err := input.CleanName(" ")
	testkit.WantError(t, err, fault.Invalid, "required")
	for _, name := range []string{fleet.System, "-rf", "a\nb", "a<b>", "a\u202eb", strings.Repeat("a", 254)} {
		_, err := input.CleanName(name)
		testkit.WantError(t, err, fault.Invalid, "must start with a letter or digit")
	}
}

func TestAFileGivesTheSameTextInEachEncodingThatItsMarkNames(t *testing.T) {
	for _, saved := range []string{"é", "\ufeffé", "\xff\xfe\xe9\x00", "\xfe\xff\x00\xe9"} {
		testkit.WantEqual(t, string(input.Text([]byte(saved))), "é")
	}
	testkit.WantEqual(t, string(input.Text([]byte("Zo\xeb"))), "Zo\xeb")
}
