package fleet

import (
	"errors"

	"slipway/internal/fault"
)

type causedError struct {
	error
	cause Cause
}

func (e causedError) Unwrap() error { return e.error }

// Errorf is fault.Errorf for a failure whose code alone would suggest another cause.
func (c Cause) Errorf(code fault.Code, format string, args ...any) error {
	return causedError{fault.Errorf(code, format, args...), c}
}

// CauseOf returns why a cluster could not be read, or "" if the cluster is not at fault.
func CauseOf(err error) Cause {
	if e, ok := errors.AsType[causedError](err); ok && e.cause != "" {
		return e.cause
	}
	return map[fault.Code]Cause{fault.Unavailable: CauseOutage, fault.Refused: CausePermission}[fault.CodeOf(err)]
}
