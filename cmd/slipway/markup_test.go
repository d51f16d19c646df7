package main

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"slipway/internal/demo"
	"slipway/internal/sandbox"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/testkit"
)

// poison would end an attribute, begin an element, a link, a cell, a formula and a line, clear a terminal, and reverse what follows.
// It has no / and no %, with which client-go would not send a name back, and no ], which a plan's path cannot hold.
const poison = "zq0zq\"'><marquee>[a|;=1+1\x00\x1b[2J\u009b\u202e\r\nforgedqz0qz"

// poisoned finds the poison in any encoding. Its ends have a 0, which no random ID has.
var poisoned = regexp.MustCompile(`(?s)zq0zq.*?qz0qz`)

// These name the fields that a round of the test leaves alone. Any other, and so any new one, is poisoned.
const (
	// Without these, a reply cannot be read at all.
	envelopes = `apiVersion|resourceVersion|continue|nextToken|PaginationToken|.*(Time|Timestamp|Date|At)|Expiration|SecretString|SecretBinary|data|value\.data|AccessKeyId|SecretAccessKey|SessionToken|endpoint|resultType`
	// Slipway compares these with words of its own.
	keywords = `kind|type|status|phase|reason|state|apiGroup|operator|key|uid|vpcId|Account|capacityType|amiType|errorCode|app`
	// Without these, there is no upgrade.
	versions = `.*[vV]ersions?|major|minor`
)

func TestMarkupAndControlCharactersFromAClusterOrAWSStayText(t *testing.T) {
	t.Parallel()
	var notices testkit.Transcript
	chat := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(&notices, r.Body) }))
	t.Cleanup(chat.Close)
	o := newTour(t, "notifications: [{name: chat, type: slack, url: "+chat.URL+"}]")

	o.simulation.AWS().SetThrottle(0) // a poisoned code would not be tried again
	o.simulation.Intercept(poisoning(envelopes+"|"+keywords+"|"+versions, sceneWords(o.simulated)))
	o.open()
	o.awaitStuckUpgrades()
	o.requestUpgrades()
	o.readAll()
	o.close()

	o.logFormat = "json"
	for _, round := range []struct {
		wire          sandbox.Interceptor
		path, pattern string // what shows that it has arrived
	}{
		{poisoning(envelopes+"|"+keywords, ""), "/clusters?kind=capi", `"version":"[^"]*zq0zq`},
		{poisoning(envelopes+"|kind", ""), "/eks-clusters", `"status":"[^"]*zq0zq`},
		{func(w http.ResponseWriter, r sandbox.Request, _ func(http.ResponseWriter)) {
			refuseWith(w, r, poison, poison)
		}, "/aws/regions", "zq0zq"},
	} {
		o.simulation.Intercept(round.wire)
		o.open()
		o.awaitShown(round.path, round.pattern)
		o.readAll()
		o.close()
	}

	reached := map[string]bool{}
	for _, shown := range append(o.shown, output{"chat", "the notices", notices.String()}) {
		reached[shown.kind] = reached[shown.kind] || strings.Contains(shown.text, "zq0zq")
		if flaw := flawOf(shown); flaw != "" {
			t.Errorf("%s, as %s: %q", shown.where, shown.kind, flaw)
		}
	}
	for kind := range breakouts {
		// The metrics must not have it, and whether a log line quotes a cluster depends on timing.
		if !reached[kind] && kind != "text/plain" && !strings.HasSuffix(kind, " log") {
			t.Errorf("the poison never came as far as %s, so that was not tried", kind)
		}
	}
}

// controlCharacters matches the control characters that a terminal or a browser acts on, except white space.
const controlCharacters = `[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x{9f}\x{202a}-\x{202e}]`

// breakouts match, for each kind of output, what the poison looks like if it has been taken for more than text.
var breakouts = map[string]*regexp.Regexp{
	"text/html":         regexp.MustCompile(controlCharacters + `|<marquee|zq0zq"|zq0zq&#34;'`),
	"socket":            regexp.MustCompile(controlCharacters + `|<marquee|zq0zq"|zq0zq&#34;'`),
	"text/markdown":     regexp.MustCompile(controlCharacters + `|[^\\]<marquee|[^\\]\[a|[^\\]\|;|\nforged`),
	"text/csv":          regexp.MustCompile(controlCharacters + `|;=`),
	"text/plain":        regexp.MustCompile(controlCharacters + `|zq0zq`), // the metrics, whose labels no cluster may choose
	"application/json":  regexp.MustCompile(`[\x00\x1b]|\nforged`),
	"application/jsonl": regexp.MustCompile(`[\x00\x1b]|\nforged`),
	"json log":          regexp.MustCompile(`[\x00\x1b]|\n[^{]`),
	"text log":          regexp.MustCompile(controlCharacters + `|\n[^t]`),
	"terminal":          regexp.MustCompile(controlCharacters + `|\r|\nforged`),
	"chat":              regexp.MustCompile(controlCharacters + `|003cmarquee|\[a|\\u00[01]|\\nforged`),
}

// flawOf returns the first place where an output is more than text, or "".
func flawOf(shown output) string {
	var err error
	switch shown.kind {
	case "text/csv":
		_, err = csv.NewReader(strings.NewReader(shown.text)).ReadAll()
	case "application/json", "application/jsonl", "json log", "chat":
		for values := json.NewDecoder(strings.NewReader(shown.text)); err == nil && values.More(); {
			err = values.Decode(new(json.RawMessage))
		}
	}
	switch {
	case err != nil:
		return err.Error()
	case !utf8.ValidString(shown.text):
		return "it is not UTF-8"
	case breakouts[shown.kind] == nil:
		return "breakouts has no such kind"
	}
	// Only what lies near the poison is searched, since a regular expression is slow.
	for _, after := range strings.Split(shown.text, "zq0zq")[1:] {
		if near := "zq0zq" + after[:min(len(after), 3*len(poison))]; breakouts[shown.kind].MatchString(near) {
			return near
		}
	}
	return ""
}

// sceneWords are the values by which the demo's scene, the tag protocol and the drivers find their way.
func sceneWords(f demo.Fleet) string {
	words := []string{
		`prod|v?\d+\.\d+(\.\d+(-.*)?)?`,
		`none|shared|public|private|calls|slipway|[a-z2-7]{26}(-external-k8s)?|subnet-\w+`,
		`(kube|eksa)-system|cilium(-operator)?|calico-node|aws-node|vpc-cni|kube-proxy|coredns`,
	}
	for _, c := range []*capisim.Cluster{f.Running, f.Awaiting, f.Finished, f.Unreachable, f.Anywhere, f.GitOps, f.Blocked, f.Risky, f.NoCapacity, f.Canary, f.BehindCanary} {
		words = append(words, c.Name)
	}
	for _, entry := range testkit.Must(demo.Config(time.Now())).Rules.Catalog { // an upgrade reads its new image back; the older ones are poisoned
		words = append(words, entry.Images["aws"], entry.Images["vsphere"])
	}
	for _, c := range f.EKS {
		words = append(words, c.CloudName)
	}
	for _, c := range f.External {
		words = append(words, c.Name)
	}
	return strings.Join(words, "|")
}

// xmlText matches an element that holds text, and not a number.
var xmlText = regexp.MustCompile(`<(\w+)>([^<]*[^<\d][^<]*)</`)

// copySuffix is what Slipway adds to the name of a template, and so after the poison, for its copy.
var copySuffix = regexp.MustCompile(`-v\d+-\d+-\d+-[0-9a-f]{6}$`)

// poisoning adds the poison to each text of each reply, and takes it out of each request, so that the sandbox still knows its own names.
func poisoning(sparedFields, sparedWords string) sandbox.Interceptor {
	fields, words := regexp.MustCompile(`^(`+sparedFields+`)$`), regexp.MustCompile(`^(|true|false|`+sparedWords+`)$`)
	taint := func(field, text string) string {
		if fields.MatchString(field) || words.MatchString(text) {
			return text
		}
		suffix := copySuffix.FindString(text)
		return strings.TrimSuffix(text, suffix) + poison + suffix
	}
	return func(w http.ResponseWriter, r sandbox.Request, serve func(http.ResponseWriter)) {
		r.URL.Path, r.URL.RawPath, r.URL.RawQuery = poisoned.ReplaceAllString(r.URL.Path, ""), "", poisoned.ReplaceAllString(r.URL.RawQuery, "")
		r.Request.Body = io.NopCloser(bytes.NewReader(poisoned.ReplaceAll(r.Body, nil)))
		if r.Method == http.MethodPost && r.URL.Query().Has("dryRun") { // Slipway refuses a request whose copy would be stored with another image
			serve(w)
			return
		}
		serve(rewriting{w, func(reply string) string {
			var value any
			if json.Unmarshal([]byte(reply), &value) != nil {
				return xmlText.ReplaceAllStringFunc(reply, func(element string) string {
					part := xmlText.FindStringSubmatch(element)
					return "<" + part[1] + ">" + part[2] + html.EscapeString(forXML(strings.TrimPrefix(taint(part[1], part[2]), part[2]))) + "</"
				})
			}
			return string(testkit.Must(json.Marshal(tainted(value, "", taint)))) + "\n"
		}})
	}
}

// tainted changes each text in a JSON value, and adds a key to each map whose keys are free.
func tainted(value any, field string, taint func(field, text string) string) any {
	switch value := value.(type) {
	case string:
		return taint(field, value)
	case []any:
		for i := range value {
			value[i] = tainted(value[i], field, taint)
		}
	case map[string]any:
		if kind, _ := value["kind"].(string); field == "data" || strings.HasPrefix(kind, "API") { // base64, and the list of what is served
			return value
		}
		for name := range value {
			if name != "type" || value["object"] == nil { // of an event of a watch
				value[name] = tainted(value[name], name, taint)
			}
		}
		if field == "labels" || field == "annotations" || field == "tags" {
			value[poison] = poison
		}
	}
	return value
}
