package kube

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/fault"
)

// These limits keep one cluster from using up Slipway's memory. etcd stores no object above 1.5 MiB by default.
const (
	maxResponse = 32 << 20  // decompressed bytes of one response or watch event
	maxValues   = 1_000_000 // JSON values in one response or event: "{}," takes three bytes to send and hundreds to hold
	maxListed   = 128 << 20 // bytes of memory for the objects of one [List]
	maxStreamed = 512 << 20 // the same for [Each], whose callers keep little, and for an informer, which caches a whole fleet
)

var errResponseTooLarge = fault.Errorf(fault.Unavailable, "the API server's answer is past the limit of %d MiB, or of a million values", maxResponse>>20)

func errListTooLarge(resource string, limit int) error {
	return fault.Errorf(fault.Unavailable, "the API server's list of %s is past the limit of %d MiB", resource, limit>>20)
}

// limitBody returns a body whose Read fails once a limit is exceeded.
func limitBody(r *http.Request, body io.ReadCloser) io.ReadCloser {
	switch limited := (&limitedBody{ReadCloser: body}); {
	case r.Header.Get("Accept") == "text/plain": // /metrics is read line by line, and never held in memory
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
	// Every value but the first follows one of these characters. Those inside strings count too, which errs on the safe side.
	b.values += bytes.Count(p[:n], []byte(",")) + bytes.Count(p[:n], []byte("{")) + bytes.Count(p[:n], []byte("["))
	if b.size > maxResponse || b.values > maxValues {
		return 0, errResponseTooLarge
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

// fitPage reads a page, and retries with a smaller page size while the response is too large. It leaves that size in options.
func fitPage[T any](options *metav1.ListOptions, read func() (T, error)) (T, error) {
	const divisor = 8
	for {
		page, err := read()
		if !errors.Is(err, errResponseTooLarge) || options.Limit < divisor {
			return page, err
		}
		options.Limit /= divisor
	}
}

// sizeOf estimates the bytes of memory that a decoded object takes.
func sizeOf(v reflect.Value) int { return int(v.Type().Size()) + referencedSize(v) }

// referencedSize counts the bytes that v points to. It skips unexported fields: JSON fills none, and a time's zone is shared.
func referencedSize(v reflect.Value) (size int) {
	switch v.Kind() {
	case reflect.String:
		return v.Len()
	case reflect.Pointer, reflect.Interface:
		if !v.IsNil() {
			return sizeOf(v.Elem())
		}
	case reflect.Slice:
		for i := range v.Len() {
			size += sizeOf(v.Index(i))
		}
	case reflect.Map:
		for entry := v.MapRange(); entry.Next(); {
			size += sizeOf(entry.Key()) + sizeOf(entry.Value())
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.CanInterface() || v.Type().Field(i).Anonymous {
				size += referencedSize(field)
			}
		}
	}
	return size
}
