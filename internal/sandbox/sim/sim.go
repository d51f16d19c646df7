// Package sim holds what every simulator needs: loopback listeners, a clock, and a few generic helpers.
package sim

import (
	"bytes"
	"crypto/sha256"
	"encoding/base32"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

// Encode marshals a value that is known to be valid JSON.
func Encode[T any](v T) []byte { return Must(json.Marshal(v)) }

// Must panics on an error. Use it where only a bug in the sandbox or in a test can cause one.
func Must[T any](v T, err error) T {
	if err != nil {
		panic("sandbox: " + err.Error())
	}
	return v
}

// Count returns 1 for true and 0 for false.
func Count(b bool) int {
	if b {
		return 1
	}
	return 0
}

// WithSuffix appends a suffix that looks generated, but is the same on every run.
func WithSuffix(name, seed string) string {
	sum := sha256.Sum256([]byte(name + seed))
	return name + "-" + strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:5])
}

// Find returns the first element that matches, or nil.
func Find[T any](all []*T, match func(*T) bool) *T {
	if i := slices.IndexFunc(all, match); i >= 0 {
		return all[i]
	}
	return nil
}

// Filter returns a new slice of the elements that match.
func Filter[S ~[]T, T any](all S, match func(T) bool) S {
	return slices.DeleteFunc(slices.Clone(all), func(each T) bool { return !match(each) })
}

// SameJSON compares two documents, ignoring the order of keys. jsonpatch.Equal would panic on an absent value.
func SameJSON(a, b []byte) bool {
	var x, y any
	return bytes.Equal(a, b) || json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y)
}

// Map returns what convert makes of each element.
func Map[T, U any](all []T, convert func(T) U) (converted []U) {
	for _, each := range all {
		converted = append(converted, convert(each))
	}
	return converted
}
