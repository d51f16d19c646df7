package sandbox

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

// Wire comes between every client and every server of the sandbox, AWS among them. It may serve a request or not, and say anything back.
type Wire func(w http.ResponseWriter, r Request, serve func(http.ResponseWriter))

// Request is a request on the wire.
type Request struct {
	*http.Request
	// Name is the same in each run, and says what is asked of what: "PATCH machinedeployments/prod-a", or "ec2:CreateTags".
	Name   string
	Body   []byte
	Writes bool // it asks for a change. What is not known to be a read counts as one
}

// SetWire replaces the wire.
func (s *Sandbox) SetWire(wire Wire) { s.wire.Store(&wire) }

func (s *Sandbox) behindWire(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		wire := s.wire.Load()
		if wire == nil {
			handler.ServeHTTP(w, r)
		} else if body, err := io.ReadAll(r.Body); err == nil {
			r.Body = io.NopCloser(bytes.NewReader(body))
			(*wire)(w, describeRequest(r, body), func(w http.ResponseWriter) { handler.ServeHTTP(w, r) })
		}
	})
}

var (
	awsRead      = regexp.MustCompile(`^(Describe|List|Get|Simulate|AssumeRole)`)
	beforeObject = regexp.MustCompile(`^/clusters/\w+/(apis?/([^/]+/)?v[^/]+/(namespaces/[^/]+/)?)?`)
)

func describeRequest(r *http.Request, body []byte) Request {
	if scope := credentialScope.FindStringSubmatch(r.Header.Get("Authorization")); scope != nil && services[scope[3]].operation != nil {
		params, _ := url.ParseQuery(string(body)) // the other services' bodies are no forms
		service := services[scope[3]]
		operation := service.operation(awsRequest{Request: r, body: body, params: params})
		return Request{r, strings.TrimSuffix(service.prefix+":"+operation+" "+r.URL.Path, " /"), body, !awsRead.MatchString(operation)}
	}
	trial := r.URL.Query().Has("dryRun") || bytes.Contains(body, []byte(`"dryRun"`)) || strings.HasSuffix(r.URL.Path, reviewPath)
	return Request{r, r.Method + " " + beforeObject.ReplaceAllString(r.URL.Path, ""), body, r.Method != http.MethodGet && !trial}
}
