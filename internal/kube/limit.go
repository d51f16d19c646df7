package kube

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/fault"
)

// These limits keep one cluster from using up the memory. etcd stores no object above 1.5 MiB by default.
const (
	maxAnswer = 32 << 20  // bytes of one answer, or of one event of a watch, once unzipped
	maxValues = 1_000_000 // in the same, since "{}," takes three bytes to send and hundreds to hold
	maxListed = 128 << 20 // bytes of memory for the objects of one [List]
	maxSeen   = 512 << 20 // the same for [Each], whose callers keep little, and for an informer, which holds a fleet
)

var errAnswerTooLarge = fault.Errorf(fault.Unavailable, "the API server's answer is past the limit of %d MiB, or of a million values", maxAnswer>>20)

func errListTooLarge(resource string, limit int) error {
	return fault.Errorf(fault.Unavailable, "the API server's list of %s is past the limit of %d MiB", resource, limit>>20)
}

// limitBody returns a body whose reading fails past the limits.
func limitBody(r *http.Request, body io.ReadCloser) io.ReadCloser {
	switch limited := (&limitedBody{ReadCloser: body}); {
	case r.Header.Get("Accept") == "text/plain": // the metrics, which are read line by line, and never held
		return body
	case r.URL.Query().Get("watch") == "true":
		return &limitedWatch{limitedBody: limited, events: json.NewDecoder(limited)}
	default:
		return limited
	}
}

type limitedBody struct {
	io.ReadCloser
	size, values int
}

func (b *limitedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.size += n
	// Each value but the first follows one of these. Those inside a string count too, which errs on the safe side.
	b.values += bytes.Count(p[:n], []byte(",")) + bytes.Count(p[:n], []byte("{")) + bytes.Count(p[:n], []byte("["))
	if b.size > maxAnswer || b.values > maxValues {
		return 0, errAnswerTooLarge
	}
	return n, err
}

// limitedWatch applies the limits to each event of a stream.
type limitedWatch struct {
	*limitedBody
	events *json.Decoder
	event  bytes.Reader
}

func (w *limitedWatch) Read(p []byte) (int, error) {
	if w.event.Len() == 0 {
		w.size, w.values = 0, 0
		var next json.RawMessage
		if err := w.events.Decode(&next); err != nil {
			return 0, err
		}
		w.event.Reset(next)
	}
	return w.event.Read(p)
}

// fitPage reads a page, and asks for fewer objects while the answer is too large. The size that fitted stays in the options.
func fitPage[T any](options *metav1.ListOptions, read func() (T, error)) (T, error) {
	const divisor = 8
	for {
		page, err := read()
		if !errors.Is(err, errAnswerTooLarge) || options.Limit < divisor {
			return page, err
		}
		options.Limit /= divisor
	}
}
