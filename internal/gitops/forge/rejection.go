package forge

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"slipway/internal/display"
)

// rejection is an answer with a 4xx status. What it means depends on the call.
type rejection struct {
	status  int
	message string // the forge's own words, sanitized; may be empty
}

func (r *rejection) Error() string { return fmt.Sprintf("status %d%s", r.status, r.quote()) }

// quote returns the forge's words, to follow a clause.
func (r *rejection) quote() string {
	if r.message == "" {
		return ""
	}
	return ` ("` + r.message + `")`
}

// mentions reports whether the message has one of the phrases, which are in lower case. Forges give one status to many causes.
func (r *rejection) mentions(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(strings.ToLower(r.message), phrase) })
}

// rejectionOf returns the rejection in err, or one with the status 0.
func rejectionOf(err error) *rejection {
	if r, ok := errors.AsType[*rejection](err); ok {
		return r
	}
	return &rejection{}
}

func rejected(err error, statuses ...int) bool {
	return slices.Contains(statuses, rejectionOf(err).status)
}

// messageOf returns the words of an error in the JSON of any of the forges. A proxy's page gives none.
func messageOf(body io.Reader, token string) string {
	var answer any
	if json.NewDecoder(body).Decode(&answer) != nil {
		return ""
	}
	text := strings.Join(sentences(answer), ": ")
	if token != "" {
		text = strings.ReplaceAll(text, token, "…")
	}
	return display.Sanitize(text)
}

func sentences(value any) []string {
	var all []string
	switch value := value.(type) {
	case string:
		if value != "" {
			all = append(all, value)
		}
	case []any:
		for _, item := range value {
			all = append(all, sentences(item)...)
		}
	case map[string]any:
		if fields, ok := value["message"].(map[string]any); ok { // GitLab lists the problems of each field
			for _, field := range slices.Sorted(maps.Keys(fields)) {
				all = append(all, sentences(fields[field])...)
			}
		}
		for _, key := range []string{"message", "errors", "error", "error_description"} {
			all = append(all, sentences(value[key])...)
		}
	}
	return all
}
