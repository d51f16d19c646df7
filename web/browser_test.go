package web

import (
	"bytes"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/html"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
	"slipway/views"
)

func (r reply) document() *html.Node { return testkit.Must(html.Parse(strings.NewReader(r.body))) }

func attribute(n *html.Node, name string) (value string, ok bool) {
	if i := slices.IndexFunc(n.Attr, func(a html.Attribute) bool { return a.Key == name }); i >= 0 {
		return n.Attr[i].Val, true
	}
	return "", false
}

func attr(n *html.Node, name string) string {
	value, _ := attribute(n, name)
	return value
}

func elements(root *html.Node, tags ...string) (found []*html.Node) {
	for n := range root.Descendants() {
		if n.Type == html.ElementNode && (len(tags) == 0 || slices.Contains(tags, n.Data)) {
			found = append(found, n)
		}
	}
	return found
}

func textOf(root *html.Node) string {
	var words []string
	for n := range root.Descendants() {
		if n.Type == html.TextNode {
			words = append(words, strings.Fields(n.Data)...)
		}
	}
	return strings.Join(words, " ")
}

// form returns the page's form that can be sent to an address that ends so, and that address. It is nil if there is none.
func (r reply) form(ending string) (form *html.Node, action string) {
	for _, form := range elements(r.document(), "form") {
		for _, button := range elements(form, "button") {
			action, own := attribute(button, "formaction")
			if !own {
				action = attr(form, "action")
			}
			if _, disabled := attribute(button, "disabled"); !disabled && strings.HasSuffix(action, ending) {
				return form, action
			}
		}
	}
	return nil, ""
}

// valuesOf returns what a form would send if nothing were typed.
func valuesOf(form *html.Node) fields {
	values := fields{}
	for _, n := range elements(form, "input", "textarea", "select") {
		name := attr(n, "name")
		if _, checked := attribute(n, "checked"); checked {
			values[name] = "on"
		} else if attr(n, "type") != "checkbox" {
			values[name] = attr(n, "value") + textOf(n)
		}
		for i, option := range elements(n, "option") {
			if _, selected := attribute(option, "selected"); selected || i == 0 {
				values[name] = attr(option, "value")
			}
		}
	}
	return values
}

func (r reply) mustForm(ending string) (form *html.Node, action string) {
	r.client.t.Helper()
	if form, action = r.form(ending); form == nil {
		r.client.t.Fatalf("%s: no form for %s in: %.2000s", r.request, ending, textOf(r.document()))
	}
	return form, action
}

// wantKept checks what a form is filled with.
func (r reply) wantKept(ending string, want fields) reply {
	r.client.t.Helper()
	form, _ := r.mustForm(ending)
	for name, value := range want {
		if got := valuesOf(form)[name]; got != value {
			r.client.t.Errorf("%s: the field %s holds %q, want %q", r.request, name, got, value)
		}
	}
	return r
}

// address returns the path and query that the reply answers.
func (r reply) address() string {
	_, address, _ := strings.Cut(r.request, " ")
	return address
}

// submit fills in one of the page's forms and sends it, as a browser with no JavaScript does.
// The field named "file" is sent as an upload.
func (r reply) submit(ending string, typed fields) reply {
	c := r.client.with("Origin", r.client.url).with("Sec-Fetch-Site", "same-origin").with("Referer", r.client.url+r.address())
	c.t.Helper()
	form, action := r.mustForm(ending)
	values := valuesOf(form)
	if _, ok := values[views.NonceField]; ok { // so that a test may use one page many times, and each counts
		values[views.NonceField] = fleet.NewID()
	}
	for name, value := range typed {
		if !slices.ContainsFunc(elements(form), func(n *html.Node) bool { return attr(n, "name") == name }) {
			c.t.Fatalf("%s: the form for %s has no field %s", r.request, ending, name)
		}
		values[name] = value
	}

	if attr(form, "enctype") != "multipart/form-data" {
		encoded := url.Values{}
		for name, value := range values {
			encoded.Set(name, value)
		}
		return c.send(http.MethodPost, action, "application/x-www-form-urlencoded", strings.NewReader(encoded.Encode()))
	}
	var body bytes.Buffer
	parts := multipart.NewWriter(&body)
	for name, value := range values {
		switch {
		case name != "file":
			testkit.Check(parts.WriteField(name, strings.ReplaceAll(value, "\n", "\r\n")))
		case value == "":
			testkit.Must(parts.CreateFormFile(name, ""))
		default:
			testkit.Must(io.WriteString(testkit.Must(parts.CreateFormFile(name, "config")), value))
		}
	}
	testkit.Check(parts.Close())
	return c.send(http.MethodPost, action, parts.FormDataContentType(), &body)
}

// wantInert checks that a page has a strict policy, and nothing that the policy would block.
func (r reply) wantInert() reply {
	t := r.client.t
	t.Helper()
	if policy := r.headers.Get("Content-Security-Policy"); policy != contentPolicy {
		t.Errorf("%s: the policy is %q", r.request, policy)
	}
	for _, n := range elements(r.document()) {
		if n.Data == "style" || n.Data == "script" && (n.FirstChild != nil || !strings.HasPrefix(attr(n, "src"), "/static/")) {
			t.Errorf("%s: an inline %s", r.request, n.Data)
		}
		for _, a := range n.Attr {
			link := a.Key == "href" || a.Key == "src" || strings.HasSuffix(a.Key, "action")
			if n.Data == "a" && r.client.forge != nil && strings.HasPrefix(a.Val, r.client.forge.Repository().URL) {
				link = !strings.Contains(attr(n, "rel"), "noopener") // the one way out of Slipway
			}
			if a.Key == "style" || strings.HasPrefix(a.Key, "on") || link && (strings.HasPrefix(a.Val, "//") || strings.IndexAny(a.Val, "/?#") != 0) {
				t.Errorf("%s: <%s %s=%q>", r.request, n.Data, a.Key, a.Val)
			}
		}
	}
	return r
}

// wantNot checks that a page does not say something.
func (r reply) wantNot(text string) reply {
	r.client.t.Helper()
	if strings.Contains(textOf(r.document()), text) {
		r.client.t.Errorf("%s says %q", r.request, text)
	}
	return r
}
