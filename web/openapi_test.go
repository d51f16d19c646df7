package web

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"slipway/internal/testkit"
)

const releasedAPI = "../docs/openapi.json"

// A breaking change fails even with -update-reference, so renewing the document cannot hide one.
func TestTheReferenceInOpenAPIOnlyGrows(t *testing.T) {
	t.Parallel()
	var served bytes.Buffer
	testkit.Check(json.Indent(&served, []byte(start(t).anonymous().call("GET /openapi.json", nil).want(http.StatusOK).body), "", "  "))
	released := testkit.Must(os.ReadFile(releasedAPI))
	switch broken := breaks(readContract(released), readContract(served.Bytes())); {
	case len(broken) > 0:
		t.Errorf("programs that were written against docs/openapi.json would break:\n%s", strings.Join(broken, "\n"))
	case *updateReference:
		testkit.Check(os.WriteFile(releasedAPI, served.Bytes(), 0o644))
	case !bytes.Equal(released, served.Bytes()):
		t.Error("docs/openapi.json is out of date: go test ./web -run TestTheReference -update-reference")
	}
}

func TestEachKindOfBreakingChangeIsCaughtAndGrowthIsNot(t *testing.T) {
	t.Parallel()
	const clusters = "/api/v1/clusters"
	released := testkit.Must(os.ReadFile(releasedAPI))
	text := func() *schema { return &schema{Type: types{"string"}} }
	limit := func(c contract) *parameter {
		all := c.Paths[clusters]["get"].Parameters
		return &all[slices.IndexFunc(all, func(p parameter) bool { return p.Name == "limit" })]
	}
	for _, each := range []struct {
		want   string // empty for a change that breaks nothing
		change func(c contract, answer, request *schema)
	}{
		{"post /api/v1/clusters is gone", func(c contract, _, _ *schema) { delete(c.Paths[clusters], "post") }},
		{"get /api/v1/vpcs is gone", func(c contract, _, _ *schema) { delete(c.Paths, "/api/v1/vpcs") }},
		{"query limit is gone", func(c contract, _, _ *schema) { limit(c).Name = "size" }},
		{"query limit is now required", func(c contract, _, _ *schema) { limit(c).Required = true }},
		{"query limit was [integer]", func(c contract, _, _ *schema) { limit(c).Schema = text() }},
		{"query limit takes less", func(c contract, _, _ *schema) { limit(c).Schema.Maximum = new(100.0) }},
		{"query team is now required", func(c contract, _, _ *schema) {
			op := c.Paths[clusters]["get"]
			op.Parameters = append(op.Parameters, parameter{Name: "team", In: "query", Required: true})
		}},
		{"body is now required", func(c contract, _, _ *schema) { c.Paths[clusters+"/{id}/vpc"]["post"].RequestBody.Required = true }},
		{"201 application/json is gone", func(c contract, _, _ *schema) { c.Paths[clusters]["post"].Responses["201"] = message{} }},
		{"201 is gone", func(c contract, _, _ *schema) { delete(c.Paths[clusters]["post"].Responses, "201") }},
		{".items[].version is gone", func(_ contract, answer, _ *schema) { delete(answer.Properties, "version") }},
		{".warnings[].check is gone", func(c contract, _, _ *schema) { delete(c.Components.Schemas["Warning"].Properties, "check") }},
		{".name was [string]", func(_ contract, answer, _ *schema) { answer.Properties["name"].Type = types{"integer"} }},
		{".warnings was [array]", func(_ contract, answer, _ *schema) { answer.Properties["warnings"].Type = types{"array", "null"} }},
		{".id may now be absent", func(_ contract, answer, _ *schema) { answer.Required = nil }},
		{".kubeconfig is gone", func(_ contract, _, request *schema) { delete(request.Properties, "kubeconfig") }},
		{".labels{} was [string]", func(_ contract, _, request *schema) { request.Properties["labels"].Values.Type = types{"boolean"} }},
		{".name takes less", func(_ contract, _, request *schema) { request.Properties["name"].MaxLength = new(63.0) }},
		{".team is now required", func(_ contract, _, request *schema) {
			request.Properties["team"], request.Required = text(), append(request.Required, "team")
		}},
		{"", func(c contract, answer, request *schema) {
			c.Paths["/api/v1/teams"], limit(c).Schema.Maximum = c.Paths[clusters], nil
			answer.Properties["team"], answer.Required = text(), append(answer.Required, "team")
			request.Properties["team"], request.Required = text(), nil
		}},
	} {
		changed := readContract(released)
		each.change(changed, changed.Components.Schemas["Cluster"], changed.Components.Schemas["ImportRequest"])
		if got := strings.Join(breaks(readContract(released), changed), "\n"); !strings.Contains(got, each.want) || each.want == "" && got != "" {
			t.Errorf("want %q, got:\n%s", each.want, got)
		}
	}
}

// contract is the part of an OpenAPI document that a program can depend on.
type contract struct {
	Paths map[string]map[string]*struct {
		Parameters  []parameter
		RequestBody message
		Responses   map[string]message
	}
	Components struct{ Schemas map[string]*schema }
}

type parameter struct {
	Name, In string
	Required bool
	Schema   *schema
}

type message struct {
	Required bool
	Content  map[string]struct{ Schema *schema }
}

type schema struct {
	Ref                                   string `json:"$ref"`
	Type                                  types
	Format, Pattern                       string
	Enum                                  []json.RawMessage
	Minimum, Maximum, MaxLength, MaxItems *float64
	Properties                            map[string]*schema
	Required                              []string
	Items                                 *schema
	Values                                mapValues `json:"additionalProperties"`
}

// types is one type or a list of them.
type types []string

func (t *types) UnmarshalJSON(text []byte) error {
	return json.Unmarshal([]byte("["+strings.Trim(string(text), "[]")+"]"), (*[]string)(t))
}

// mapValues is the schema of a map's values, and nil for an object with fixed fields.
type mapValues struct{ *schema }

func (v *mapValues) UnmarshalJSON(text []byte) error {
	if text[0] != '{' {
		return nil
	}
	return json.Unmarshal(text, &v.schema)
}

func readContract(text []byte) (c contract) {
	testkit.Check(json.Unmarshal(text, &c))
	return c
}

func (c contract) resolve(s *schema) *schema {
	if s != nil && s.Ref != "" {
		return c.Components.Schemas[strings.TrimPrefix(s.Ref, "#/components/schemas/")]
	}
	return s
}

type comparison struct {
	before, after contract
	broken        []string
}

func (c *comparison) breakIf(broken bool, where, how string) bool {
	if broken {
		c.broken = append(c.broken, where+" "+how)
	}
	return broken
}

// breaks lists what a program that was written against one document would miss in the next.
func breaks(before, after contract) []string {
	c := comparison{before: before, after: after}
	for path, methods := range before.Paths {
		for method, was := range methods {
			where, is := method+" "+path, after.Paths[path][method]
			if c.breakIf(is == nil, where, "is gone") {
				continue
			}
			c.schemas(where, asObject(was.Parameters), asObject(is.Parameters), true)
			c.breakIf(is.RequestBody.Required && !was.RequestBody.Required, where+" body", "is now required")
			c.messages(where+" body", was.RequestBody, is.RequestBody, true)
			for status, response := range was.Responses {
				if now, kept := is.Responses[status]; !c.breakIf(!kept, where+" "+status, "is gone") {
					c.messages(where+" "+status, response, now, false)
				}
			}
		}
	}
	slices.Sort(c.broken)
	return c.broken
}

// asObject lets parameters be compared as the fields of a request are.
func asObject(parameters []parameter) *schema {
	s := &schema{Properties: map[string]*schema{}}
	for _, p := range parameters {
		if s.Properties[p.In+" "+p.Name] = p.Schema; p.Required {
			s.Required = append(s.Required, p.In+" "+p.Name)
		}
	}
	return s
}

func (c *comparison) messages(where string, was, is message, input bool) {
	for kind, content := range was.Content {
		c.schemas(where+" "+kind, content.Schema, is.Content[kind].Schema, input)
	}
}

// schemas lets an input take more and an output promise more, and neither the reverse.
func (c *comparison) schemas(where string, was, is *schema, input bool) {
	was, is = c.before.resolve(was), c.after.resolve(is)
	if was == nil || c.breakIf(is == nil, where, "is gone") {
		return
	}
	sent, understood := is, was
	if input {
		sent, understood = was, is
	}
	if c.breakIf(!within(sent.Type, understood.Type, func(a, b string) bool { return a == b }) || was.Format != is.Format,
		where, fmt.Sprint("was ", was.Type, was.Format, " and is ", is.Type, is.Format)) {
		return
	}
	c.breakIf(!within(sent.Enum, understood.Enum, slices.Equal), where, "has other values")
	c.breakIf(input && takesLess(was, is), where, "takes less")
	for _, name := range understood.Required {
		c.breakIf(!slices.Contains(sent.Required, name), where+"."+name, map[bool]string{true: "is now required", false: "may now be absent"}[input])
	}
	for name, field := range was.Properties {
		c.schemas(where+"."+name, field, is.Properties[name], input)
	}
	c.schemas(where+"[]", was.Items, is.Items, input)
	c.schemas(where+"{}", was.Values.schema, is.Values.schema, input)
}

// within takes an empty list to allow anything, as a schema does.
func within[T any](some, all []T, equal func(a, b T) bool) bool {
	return len(all) == 0 || len(some) > 0 && !slices.ContainsFunc(some, func(a T) bool {
		return !slices.ContainsFunc(all, func(b T) bool { return equal(a, b) })
	})
}

func takesLess(was, is *schema) bool {
	lowered := func(was, is *float64) bool { return is != nil && (was == nil || *is < *was) }
	return lowered(was.Maximum, is.Maximum) || lowered(was.MaxLength, is.MaxLength) || lowered(was.MaxItems, is.MaxItems) ||
		is.Minimum != nil && (was.Minimum == nil || *is.Minimum > *was.Minimum) || is.Pattern != "" && is.Pattern != was.Pattern
}
