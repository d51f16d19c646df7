package main

import (
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"slipway/internal/testkit"
)

func TestEveryFlagHasItsVariableAndTheFlagWins(t *testing.T) {
	t.Parallel()
	// Two values of each type. The first is no flag's default.
	samples := map[string][2]string{
		"string": {"one", "two"}, "int": {"11", "12"}, "bool": {"true", "false"}, "duration": {"11s", "12s"},
		"": {"ERROR", "DEBUG"}, // pflag names no type for --log-level
	}
	// value parses a command line as run does, but runs nothing.
	value := func(path []string, flag string, env map[string]string, typed ...string) string {
		root := rootCommand(process{stdout: io.Discard, getenv: func(name string) string { return env[name] }})
		cmd, _, err := root.Find(path)
		testkit.Check(err)
		cmd.Args, cmd.RunE = cobra.ArbitraryArgs, func(*cobra.Command, []string) error { return nil }
		root.SetArgs(append(path, typed...))
		testkit.Check(root.Execute())
		return cmd.Flag(flag).Value.String()
	}

	flags := 0
	for queue := []*cobra.Command{rootCommand(process{})}; len(queue) > 0; queue = append(queue[1:], queue[0].Commands()...) {
		path := strings.Fields(queue[0].CommandPath())[1:]
		queue[0].LocalFlags().VisitAll(func(f *pflag.Flag) {
			flags++
			sample, ok := samples[f.Value.Type()]
			if !ok {
				t.Fatalf("add a sample of the type %s", f.Value.Type())
			}
			env := map[string]string{"SLIPWAY_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_")): sample[0]}
			want := sample[0]
			if f.Name == "version" { // the one flag that has no variable
				want = ""
			}
			if got := value(path, f.Name, env); got != want {
				t.Errorf("%v with %v: --%s is %s", path, env, f.Name, got)
			}
			if got := value(path, f.Name, env, "--"+f.Name+"="+sample[1]); got != sample[1] {
				t.Errorf("%v with %v: --%s=%s gives %s", path, env, f.Name, sample[1], got)
			}
		})
	}
	if flags == 0 {
		t.Error("no flag was found")
	}
}

func TestServeRunsOnVariablesAlone(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	command{args: []string{"serve"}, env: map[string]string{"SLIPWAY_LISTEN": "127.0.0.1:0", "SLIPWAY_DATA_DIR": dir, "SLIPWAY_LOG_LEVEL": ""}}.serves(t)
	if files := testkit.Must(filepath.Glob(filepath.Join(dir, "slipway.db"))); len(files) != 1 {
		t.Errorf("there is no database in %s", dir)
	}
}

func TestABadVariableOrAnUnknownCommandIsNamed(t *testing.T) {
	t.Parallel()
	serve := serveIn(t.TempDir())
	serve.env = map[string]string{"SLIPWAY_CHECK_INTERVAL": "often"}
	serve.fails(t, "SLIPWAY_CHECK_INTERVAL")
	slipway("sreve").fails(t, `unknown command "sreve"`)
	slipway("user", "remove", "ada").fails(t, `unknown command "remove"`)
}
