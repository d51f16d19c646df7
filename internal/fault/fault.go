// Package fault holds errors whose messages are safe to show, each with a code that tells the caller what to do.
package fault

import (
	"errors"
	"fmt"
)

// Code classifies an error by what the caller can do about it.
type Code string

// The classes of error.
const (
	Internal        Code = "internal"        // Slipway's own fault; the cause is for the log only
	Invalid         Code = "invalid"         // the input cannot work
	Unauthenticated Code = "unauthenticated" // nobody is signed in
	Forbidden       Code = "forbidden"       // the user lacks permission
	NotFound        Code = "not-found"
	WrongMethod     Code = "wrong-method"
	Conflict        Code = "conflict" // the input is valid, but conflicts with the current state
	TooLarge        Code = "too-large"
	TooMany         Code = "too-many"
	Unavailable     Code = "unavailable" // a remote system did not respond; a retry may work
	Refused         Code = "refused"     // a remote system rejected the request; a retry will not work
)

// Error is an error whose message is safe to show to users.
type Error struct {
	Code    Code
	Message string
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an Error. The message must name the cause and hold no credential.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// CodeOf returns the class of err, or "" for nil.
func CodeOf(err error) Code {
	if err == nil {
		return ""
	}
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return Internal
}

// IgnoreNotFound returns nil for a NotFound error, and any other error unchanged.
func IgnoreNotFound(err error) error {
	if CodeOf(err) == NotFound {
		return nil
	}
	return err
}

// MessageOf returns a message for err that is safe to show to users.
func MessageOf(err error) string {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Message
	}
	return "Slipway hit an internal error; its log has the details"
}
