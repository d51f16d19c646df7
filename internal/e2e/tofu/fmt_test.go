//go:build e2e

// Package tofu tests edited HCL with the real OpenTofu. It needs no API server.
package tofu

import (
	"encoding/base64"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"slipway/internal/fleet"
	"slipway/internal/gitops/manifest"
	"slipway/internal/testkit"
)

const (
	configuration = `variable "release" {}
variable "force" {}
variable "owner" {}

locals {
  version = 1.29 # slipway: prod control-plane version
  region  = "eu" # where it runs

  groups = {
    blue = {
      image = "ami-1" // slipway: prod blue image
      size  = 3       // machines
    }
  }
}
`
	variables = `release = "1.29.0-20250101" # slipway: prod blue release
force   = false             # slipway: prod blue force
owner   = "platform"        # who to ask
`
	awkwardImage = `${var.owner} %{if} "é" \`
)

// tofu runs OpenTofu in a folder that has only these files.
func tofu(t *testing.T, files map[string][]byte, stdin string, args ...string) (string, error) {
	t.Helper()
	program := os.Getenv("SLIPWAY_E2E_TOFU")
	if program == "" {
		t.Fatal("set SLIPWAY_E2E_TOFU to the path of tofu, or run make e2e")
	}
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stdin, cmd.Env = t.TempDir(), strings.NewReader(stdin), []string{"CHECKPOINT_DISABLE=1", "HOME=" + t.TempDir()}
	for name, data := range files {
		testkit.Check(os.WriteFile(filepath.Join(cmd.Dir, name), data, 0o600))
	}
	out, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

func TestEditedFilesStayFormattedAndReadAsTheNewValues(t *testing.T) {
	value := func(mark, from, to string) fleet.Value {
		return fleet.Value{Change: fleet.Change{Field: mark, Old: from, New: to}, Marks: []string{mark}}
	}
	edit := fleet.Edit{MarkedOnly: true, Values: []fleet.Value{
		value("control-plane version", "1.29", "1.30"),
		value("blue image", "ami-1", awkwardImage),
		value("blue release", "1.29.0-20250101", "1.30.14-20260101"),
		value("blue force", "false", "true"),
	}}
	for name, newline := range map[string]string{"LF": "\n", "CRLF": "\r\n"} {
		t.Run(name, func(t *testing.T) {
			files := map[string][]byte{
				"main.tf":          []byte(strings.ReplaceAll(configuration, "\n", newline)),
				"prod.auto.tfvars": []byte(strings.ReplaceAll(variables, "\n", newline)),
			}
			edited := testkit.Must(manifest.Apply(files, "prod", []fleet.Edit{edit})).Content
			if out, err := tofu(t, edited, "", "fmt", "-check"); err != nil {
				t.Fatalf("tofu fmt -check: %v\n%s", err, out)
			}
			out, err := tofu(t, edited, `base64encode(join("|", [local.version, local.groups.blue.image, var.release, var.force]))`, "console")
			if err != nil {
				t.Fatalf("tofu console: %v\n%s", err, out)
			}
			read := testkit.Must(base64.StdEncoding.DecodeString(strings.Trim(out, `"`)))
			testkit.WantEqual(t, string(read), "1.30|"+awkwardImage+"|1.30.14-20260101|true")
		})
	}
}

func TestAValueThatIsOnlyReplacedFailsTheCheck(t *testing.T) {
	replaced := map[string][]byte{"prod.auto.tfvars": []byte(strings.Replace(variables, "false", "true", 1))}
	if out, err := tofu(t, replaced, "", "fmt", "-check"); err == nil || out != "prod.auto.tfvars" {
		t.Fatalf("tofu fmt -check gave %v and %q", err, out)
	}
}
