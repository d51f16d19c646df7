package calls

import (
	"errors"
	"io"
	"net/http"
	"strings"
)

const (
	maxErrorBody = 1 << 20
	// Shorter credentials are not redacted, since they could match ordinary words or syntax.
	shortestCredential = 12
)

// RedactResponse removes the request's credentials from an error response, and limits its size.
// A proxy may echo the request headers, and error text ends up in pages, the log and the audit trail.
func RedactResponse(response *http.Response, credentials ...string) (*http.Response, error) {
	if response.StatusCode < http.StatusMultipleChoices {
		return response, nil
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxErrorBody))
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return nil, err
	}
	text := Redact(string(body), credentials...)
	response.Body, response.ContentLength = io.NopCloser(strings.NewReader(text)), int64(len(text))
	return response, nil
}

// Redact removes credentials from another program's output.
func Redact(text string, credentials ...string) string {
	for _, credential := range credentials {
		if len(credential) >= shortestCredential {
			text = strings.ReplaceAll(text, credential, "…")
		}
	}
	return text
}
