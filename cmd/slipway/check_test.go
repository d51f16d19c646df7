package main

import (
	"strings"
	"testing"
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

func TestConfigCheckNamesTheKeyAtFault(t *testing.T) {
	t.Parallel()
	for text, cause := range map[string]string{"windoes: []": `unknown key "windoes"`, "externalUrl: https://example.com/slipway": "externalUrl: it has a path"} {
		slipway("config", "check", "--config", configFile(t, text)).fails(t, cause)
	}
}
