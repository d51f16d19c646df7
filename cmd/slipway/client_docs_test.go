package main

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"slipway/internal/testkit"
)

var updateReference = flag.Bool("update-reference", false, "write the reference in docs/cli.md again")

const (
	cliManual       = "../../docs/cli.md"
	referenceMarker = "<!-- The rest is generated: go test ./cmd/slipway -run TestTheReference -update-reference -->\n"
)

func TestTheReferenceHasEveryCommandAndFlag(t *testing.T) {
	t.Parallel()
	guide, have, _ := strings.Cut(string(testkit.Must(os.ReadFile(cliManual))), referenceMarker)
	root := rootCommand(process{})
	root.InitDefaultCompletionCmd()
	var want strings.Builder
	for _, cmd := range root.Commands() {
		writeReference(&want, cmd)
	}
	if *updateReference {
		testkit.Check(os.WriteFile(cliManual, []byte(guide+referenceMarker+want.String()), 0o644))
	} else if diff := cmp.Diff(have, want.String()); diff != "" {
		t.Errorf("docs/cli.md is out of date. %s%s", referenceMarker, diff)
	}
}

func TestTheReferenceFollowsAGuideWhoseExamplesParse(t *testing.T) {
	t.Parallel()
	guide, _, _ := strings.Cut(string(testkit.Must(os.ReadFile(cliManual))), referenceMarker)
	for line := range strings.Lines(guide) {
		if example, ok := strings.CutPrefix(line, "slipway "); ok {
			example, _, _ = strings.Cut(example, " #")
			example, _, _ = strings.Cut(example, " |")
			cmd, args, err := rootCommand(process{}).Find(strings.Fields(example))
			if err == nil {
				err = cmd.ParseFlags(args)
			}
			if err == nil {
				err = cmd.ValidateArgs(cmd.Flags().Args())
			}
			if err != nil {
				t.Errorf("%s: %v", example, err)
			}
		}
	}
}

func writeReference(w *strings.Builder, cmd *cobra.Command) {
	heading := "###"
	if cmd.Parent().HasParent() {
		heading = "####"
	}
	fmt.Fprintf(w, "\n%s `%s %s`\n\n%s.\n", heading, cmd.Parent().CommandPath(), cmd.Use, cmd.Short)
	if cmd.HasAvailableLocalFlags() {
		w.WriteString("\n| Flag | Meaning |\n|---|---|\n")
	}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(f)
		name := strings.TrimSpace("--" + f.Name + " " + value)
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		if d := f.DefValue; d != "" && d != "0" && d != "0s" && d != "false" && d != "[]" {
			usage += " (default `" + d + "`)"
		}
		if !f.Hidden {
			fmt.Fprintf(w, "| `%s` | %s |\n", name, strings.ReplaceAll(usage, "|", `\|`))
		}
	})
	for _, child := range cmd.Commands() {
		if !child.Hidden {
			writeReference(w, child)
		}
	}
}
