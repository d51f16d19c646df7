package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"slipway/internal/testkit"
)

// manual returns the text of each page by its path.
func manual() map[string]string {
	pages := map[string]string{}
	for _, path := range slices.Concat(testkit.Must(filepath.Glob("../../*.md")), testkit.Must(filepath.Glob("../../docs/*.md"))) {
		pages[path] = string(testkit.Must(os.ReadFile(path)))
	}
	return pages
}

// yamlExamples find YAML in a fence, in a here-document, and in the ConfigMap of a manifest.
var yamlExamples = []*regexp.Regexp{
	regexp.MustCompile("(?s)```ya?ml[^\n]*\n(.*?)```"),
	regexp.MustCompile(`(?s)(?:\.ya?ml +<<|<<[^\n]*\.ya?ml)[^\n]*\n(.*?)\n *[A-Z]+\n`),
	regexp.MustCompile(`slipway\.yaml: \|\n((?:    .*\n)+)`),
}

// otherYAML is how the examples begin that are no config of Slipway's. Every other one is read as a config.
var otherYAML = []string{"apiVersion:", "scrape_configs:", "# /etc/litestream.yml", "- name: Canary"}

func TestEveryConfigInTheManualCanBeUsed(t *testing.T) {
	t.Parallel()
	pages := manual()
	for _, path := range testkit.Must(filepath.Glob("../../docs/deploy/*.yaml")) {
		pages[path] = string(testkit.Must(os.ReadFile(path)))
	}
	for _, form := range yamlExamples {
		read := 0
		for path, text := range pages {
			for _, match := range form.FindAllStringSubmatch(text, -1) {
				example := match[1]
				if slices.ContainsFunc(otherYAML, func(start string) bool { return strings.HasPrefix(strings.TrimSpace(example), start) }) {
					continue
				}
				read++
				if _, err := configured(t, example); err != nil {
					t.Errorf("%s: %v. If this is no config, add it to otherYAML:\n%s", path, err, example)
				}
			}
		}
		if read == 0 {
			t.Errorf("no example matches %s", form)
		}
	}
}
