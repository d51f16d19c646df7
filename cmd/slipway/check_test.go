package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/sandbox"
	"slipway/internal/testkit"
)

func TestConfigCheckSaysWhatItUnderstoodAndNoSecret(t *testing.T) {
	t.Parallel()
	check := slipway("config", "check", "--config", configFile(t, `
externalUrl: https://Slipway.example.com:443/
aws: {regions: [eu-west-1]}
maxRunningUpgrades: 3
catalog: [{version: v1.35.1}, {version: v1.33.5}]
checks: [{name: shop, type: http, url: "https://shop.example.com", tokenFromEnv: SHOP, selector: env=prod}]
managedBy: [{selector: env=prod, tool: argocd}, {tool: None}]
machineTemplates: [{group: Infrastructure.cluster.x-k8s.io, kind: OCIMachineTemplate, imageField: none}]
notifications: [{name: oncall, type: slack, urlFromEnv: CHAT}]`))
	check.env = map[string]string{"SHOP": "hush"}
	check.fails(t, "notifications[0].urlFromEnv")
	check.env["CHAT"] = "https://chat.example/hush"
	got := check.succeeds(t)
	for _, want := range []string{
		"is valid", "https://slipway.example.com\n", "regions eu-west-1", "at most 3 at once", "oncall (slack)",
		"Argo CD (env=prod), none (all clusters)", "OCIMachineTemplate.infrastructure.cluster.x-k8s.io",
		"v1.33, v1.35; no entry for v1.34", "shop (http, env=prod, every 1m0s)",
	} {
		if !strings.Contains(got, want) || strings.Contains(got, "hush") {
			t.Errorf("want %q and no secret in:\n%s", want, got)
		}
	}
}

func TestConfigCheckTestsTheAccessToEachRepositoryOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	simulated := testkit.Must(sandbox.Start(time.Hour))
	t.Cleanup(simulated.Close)
	hub, lab := simulated.AddForge(fleet.GitHub).Repository(), simulated.AddForge(fleet.GitLab).Repository()
	check := func(branch string, flags ...string) command {
		c := slipway(append([]string{"config", "check", "--config", configFile(t, fmt.Sprintf(`repositories:
- {name: hub, type: github, url: %q, apiUrl: %q, tokenFromEnv: HUB, branch: %s, selector: env=prod, merge: true}
- {name: lab, type: gitlab, url: %q, tokenFromEnv: LAB, path: ./clusters/}`, hub.URL, hub.APIURL, branch, lab.URL))}, flags...)...)
		c.env = map[string]string{"HUB": string(hub.Token), "LAB": string(lab.Token)}
		return c
	}
	wantSaid := func(got string, texts ...string) {
		t.Helper()
		for _, want := range texts {
			if !strings.Contains(got, want) || strings.Contains(got, string(hub.Token)) || strings.Contains(got, string(lab.Token)) {
				t.Errorf("want %q and no token in:\n%s", want, got)
			}
		}
	}
	wantSaid(check("gone").succeeds(t), "branch gone, env=prod, with a token, Slipway merges)", "folder clusters, all clusters, with a token, a person merges)")
	wantSaid(check("main", "--test-access").succeeds(t), "ok      hub", "ok      lab")

	var out strings.Builder
	bad := check("gone", "--test-access")
	err := run(t.Context(), bad.args, process{stdout: &out, stderr: &out, getenv: func(name string) string { return bad.env[name] }})
	wantSaid(fmt.Sprint(&out, err), "FAILED  hub: ", "no branch gone", "ok      lab", "the test of access failed for hub")
	slipway("config", "check", "--test-access").fails(t, "no repositories to test")
}

func TestConfigCheckNamesTheKeyAtFault(t *testing.T) {
	t.Parallel()
	for text, cause := range map[string]string{"windoes: []": `unknown key "windoes"`, "externalUrl: https://example.com/slipway": "externalUrl: it has a path"} {
		slipway("config", "check", "--config", configFile(t, text)).fails(t, cause)
	}
}
