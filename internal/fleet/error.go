package fleet

import (
	"cmp"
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
	Cause   Cause // set only where the code does not tell it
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

// CauseOf returns why a cluster could not be read, or "" if the fault is not the cluster's.
func CauseOf(err error) Cause {
	e, ok := errors.AsType[*Error](err)
	if !ok {
		return ""
	}
	return cmp.Or(e.Cause, map[Code]Cause{Unavailable: CauseOutage, Refused: CausePermission}[e.Code])
}

// MessageOf returns what a person may be told about err.
func MessageOf(err error) string {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Message
	}
	return "Slipway hit an internal error; its log has the details"
}
