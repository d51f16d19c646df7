package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"slipway/internal/config"
	"slipway/internal/testkit"
)

// archived returns the path of every file that make dist copies into the release archive.
func archived() (paths []string) {
	copied := regexp.MustCompile(`(?m)^\tcp -R (.*) "\$\(DIST\)`).FindSubmatch(testkit.Must(os.ReadFile("../../Makefile")))[1]
	for name := range strings.FieldsSeq(string(copied)) {
		testkit.Check(filepath.WalkDir("../../"+name, func(path string, _ fs.DirEntry, err error) error {
			paths = append(paths, path)
			return err
		}))
	}
	return paths
}

// manual returns the text of each page by its path.
func manual() map[string]string {
	pages := map[string]string{}
	for _, path := range archived() {
		if filepath.Ext(path) == ".md" {
			pages[path] = string(testkit.Must(os.ReadFile(path)))
		}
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
var otherYAML = []string{"apiVersion:", "scrape_configs:", "# /etc/litestream.yml", "- name: Canary", "controlPlane:"}

// exampleVariable gives a value to each variable named *_URL, *_TOKEN or *_SECRET. Nothing dials it.
func exampleVariable(name string) string {
	return map[string]string{"URL": "https://127.0.0.1:1/hook", "TOKEN": "hush", "SECRET": "whsec_" + strings.Repeat("hush", 8)}[name[strings.LastIndex(name, "_")+1:]]
}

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
				if _, err := config.Read(configFile(t, example), exampleVariable); err != nil {
					t.Errorf("%s: %v. If this is no config, add it to otherYAML:\n%s", path, err, example)
				}
			}
		}
		if read == 0 {
			t.Errorf("no example matches %s", form)
		}
	}
}

// keysOf returns the path of every key in a part of the config, as in aws.accounts[].name.
func keysOf(part reflect.Type, path string) (keys []string) {
	switch {
	case part.Kind() == reflect.Pointer:
		return keysOf(part.Elem(), path)
	case part.Kind() == reflect.Slice:
		return keysOf(part.Elem(), path+"[]")
	case part.Kind() != reflect.Struct || part == reflect.TypeFor[yaml.Node]():
		return nil
	}
	for field := range part.Fields() {
		key := path
		if name, option, _ := strings.Cut(field.Tag.Get("yaml"), ","); option != "inline" {
			key = strings.TrimPrefix(path+"."+name, ".")
			keys = append(keys, key)
		}
		keys = append(keys, keysOf(field.Type, key)...)
	}
	return keys
}

func TestTheManualListsEveryKeyOfTheConfigAndNoOther(t *testing.T) {
	t.Parallel()
	var listed []string
	for _, row := range regexp.MustCompile("(?m)^\\| `(.*?)` \\|").FindAllStringSubmatch(manual()["../../docs/reference/config.md"], -1) {
		listed = append(listed, row[1])
	}
	keys := keysOf(reflect.TypeFor[config.File](), "")
	slices.Sort(listed)
	slices.Sort(keys)
	if diff := cmp.Diff(listed, keys); diff != "" {
		t.Errorf("docs/reference/config.md has keys too many (-) or too few (+):\n%s", diff)
	}
}

var (
	fencedCode  = regexp.MustCompile("(?s)```.*?```")
	inlineCode  = regexp.MustCompile("`[^`\n]*`")
	linkTarget  = regexp.MustCompile(`\]\(([^)\s]+)`)
	headingLine = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

// anchorsOf names a page's headings as GitHub does.
func anchorsOf(page string) (anchors []string) {
	for _, heading := range headingLine.FindAllStringSubmatch(fencedCode.ReplaceAllString(page, ""), -1) {
		name := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-")
		anchor := name
		for n := 1; slices.Contains(anchors, anchor); n++ {
			anchor = fmt.Sprint(name, "-", n)
		}
		anchors = append(anchors, anchor)
	}
	return anchors
}

func TestEveryLinkInTheManualWorksInTheArchive(t *testing.T) {
	t.Parallel()
	pages, files := manual(), archived()
	for path, text := range pages {
		prose := inlineCode.ReplaceAllString(fencedCode.ReplaceAllString(text, ""), "")
		for _, link := range linkTarget.FindAllStringSubmatch(prose, -1) {
			file, anchor, _ := strings.Cut(link[1], "#")
			if strings.Contains(file, "://") {
				continue
			}
			target := path
			if file != "" {
				target = filepath.Join(filepath.Dir(path), file)
			}
			if !slices.Contains(files, target) {
				t.Errorf("%s links to %s, which is not in the release archive", path, link[1])
			} else if anchor != "" && !slices.Contains(anchorsOf(pages[target]), anchor) {
				t.Errorf("%s links to %s, which has no such heading", path, link[1])
			}
		}
		if name, ok := strings.CutPrefix(path, "../../docs/"); ok && !strings.Contains(pages["../../README.md"], "](docs/"+name+")") {
			t.Errorf("the README does not link to %s", name)
		}
	}
}

func TestEveryPageThatTheSourceNamesExists(t *testing.T) {
	t.Parallel()
	pages, pageName := manual(), regexp.MustCompile(`docs/[\w/-]+\.md`)
	testkit.Check(filepath.WalkDir("../..", func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) != ".go" {
			return err
		}
		for _, name := range pageName.FindAllString(string(testkit.Must(os.ReadFile(path))), -1) {
			if _, ok := pages["../../"+name]; !ok {
				t.Errorf("%s names %s, and there is no such page", path, name)
			}
		}
		return err
	}))
}

func TestEveryTestThatTheManualNamesExists(t *testing.T) {
	t.Parallel()
	var source strings.Builder
	testkit.Check(filepath.WalkDir("../..", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, "_test.go") {
			source.Write(testkit.Must(os.ReadFile(path)))
		}
		return err
	}))
	for path, text := range manual() {
		for _, name := range regexp.MustCompile("`(Test\\w+)`").FindAllStringSubmatch(text, -1) {
			if !strings.Contains(source.String(), "func "+name[1]+"(") {
				t.Errorf("%s names %s, and there is no such test", path, name[1])
			}
		}
	}
}
