package calls

import (
	"bytes"
	"errors"
	"io"
	"net/http"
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
	for _, credential := range credentials {
		if len(credential) >= shortestCredential {
			body = bytes.ReplaceAll(body, []byte(credential), []byte("…"))
		}
	}
	answer.Body, answer.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return answer, nil
}
