package calls

import (
	"errors"
	"io"
	"net/http"
	"strings"
)

const (
	maxRefusal = 1 << 20
	// A shorter credential could be any word of a message, or a part of its syntax.
	shortestCredential = 12
)

// Unecho takes the credentials of a request out of an answer that refuses it, and bounds that answer.
// A proxy may repeat the headers, and what it says ends up in pages, the log and the audit trail.
func Unecho(answer *http.Response, credentials ...string) (*http.Response, error) {
	if answer.StatusCode < http.StatusMultipleChoices {
		return answer, nil
	}
	body, err := io.ReadAll(io.LimitReader(answer.Body, maxRefusal))
	if err := errors.Join(err, answer.Body.Close()); err != nil {
		return nil, err
	}
	text := Redact(string(body), credentials...)
	answer.Body, answer.ContentLength = io.NopCloser(strings.NewReader(text)), int64(len(text))
	return answer, nil
}

// Redact takes credentials out of what another program said.
func Redact(text string, credentials ...string) string {
	for _, credential := range credentials {
		if len(credential) >= shortestCredential {
			text = strings.ReplaceAll(text, credential, "…")
		}
	}
	return text
}
