package config

import (
	"strings"
	"testing"
	"time"

	"slipway/internal/testkit"
)

// fromConfig only reads: nothing that the config names is called.
func fromConfig(t *testing.T, text string) (s Config, err error) {
	if s, err = Read(configFile(t, text), func(string) string { return "" }); err != nil && !testkit.IsOneLine(err.Error()) {
		t.Errorf("the error is not one line: %q", err)
	}
	return s, err
}

func FuzzAConfigIsRefusedInOneLineOrCanBeUsed(f *testing.F) {
	for _, seed := range []string{
		"", ssoConfig, groupsConfig, strings.Replace(checksConfig, "tokenFromEnv", "#", 1), "a: &a [*a]", "windows: &a [*a]", "utilities: !!int \"\\e\"", "\"a\\nb\": 1", "\xff\xfea\x00",
		"windows: [{name: night, timeZone: europe/berlin, days: [sat], start: '22:00', end: '04:00', selector: {env: prod}}]",
		"freezes: [{name: winter, from: 2026-12-20, until: 2027-01-04 08:00, selector: '!canary'}]",
		"approvalPolicies: [{name: prod, approvals: 2, expiresAfter: 7d}]\nmaxRunningUpgrades: 5",
		addonsConfig, repositoriesConfig,
		"catalog: [{version: v1.34.1, images: {vsphere: ubuntu}}]",
		"aws: {regions: [eu-west-1], accounts: [{name: b, roleArn: 'arn:aws:iam::222222222222:role/a'}]}",
		"notifications: [{name: chat, type: slack, url: 'http://127.0.0.1:1/a', events: [a]}]\nexternalUrl: https://example.com",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := fromConfig(t, text)
		if err != nil {
			return
		}
		now := time.Date(2026, time.December, 24, 0, 0, 0, 0, time.UTC)
		opens, _ := s.Rules.Calendar.Opens(now)
		if again, awaited := s.Rules.Calendar.Opens(opens); opens.Before(now) || !again.Equal(opens) || awaited != "" {
			t.Errorf("it opens at %s, and then waits for %s until %s", opens, awaited, again)
		}
		if again, err := ParseExternalURL(s.ExternalURL); err != nil || again != s.ExternalURL {
			t.Errorf("%q reads back as %q, %v", s.ExternalURL, again, err)
		}
	})
}

func FuzzNoMistakeBesideASecretOfTheConfigHasItQuoted(f *testing.F) {
	for _, seed := range [][2]string{{"", " x"}, {"[", "]"}, {"*", ""}, {"!!int ", ""}, {`"`, ""}, {"{", ": a}"}, {"{a: 1, a: ", "}"}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		if strings.ContainsAny(before, "\r\n\u0085\u2028\u2029") { // on a line of its own, nothing tells it from a key
			return
		}
		for _, text := range []string{ssoWith("hush", before+"hunter2"+after), "notifications:\n- name: a\n  type: webhook\n  url: https://example.com\n  secret: " + before + "hunter2" + after} {
			if _, err := fromConfig(t, text); err != nil && strings.Contains(err.Error(), "hunter2") {
				t.Errorf("the secret is in %q", err)
			}
		}
	})
}
