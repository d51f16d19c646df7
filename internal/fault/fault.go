// Package fault holds errors whose messages are safe to show, each with a code that tells the caller what to do.
package fault

import (
	"errors"
	"fmt"
)

// Code classes an error by what the caller can do about it.
type Code string

// The classes of error.
const (
	Internal        Code = "internal"        // Slipway's own fault; the cause is for the log only
	Invalid         Code = "invalid"         // the input cannot work
	Unauthenticated Code = "unauthenticated" // nobody is signed in
	Forbidden       Code = "forbidden"       // this person may not
	NotFound        Code = "not-found"
	WrongMethod     Code = "wrong-method"
	Conflict        Code = "conflict" // the input is fine, the present state is not
	TooLarge        Code = "too-large"
	TooMany         Code = "too-many"
	Unavailable     Code = "unavailable" // a cluster did not answer; trying again may work
	Refused         Code = "refused"     // a cluster answered no; trying again will not
)

// Error is a failure whose message is fit to show to a person.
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

// MessageOf returns what a person may be told about err.
func MessageOf(err error) string {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Message
	}
	return "Slipway hit an internal error; its log has the details"
}
