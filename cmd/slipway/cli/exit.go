package cli

import (
	"errors"
	"fmt"
	"net/http"
)

// The exit codes. Pipelines depend on them. Go itself uses 2, for a crash.
const (
	exitOther       = 1
	exitDenied      = 3
	exitNotFound    = 4
	exitConflict    = 5
	exitUnavailable = 6
	exitUnfinished  = 7
	exitAttention   = 8
	exitTimeout     = 9
	exitBlocked     = 10
	exitUnknown     = 11
	exitInterrupted = 130
)

// failure is an error with a one-line message and an exit code.
type failure struct {
	code    int
	message string
}

func (f failure) Error() string { return f.message }

// ExitCode is what main exits with.
func (f failure) ExitCode() int { return f.code }

func fail(code int, format string, args ...any) error {
	return failure{code, printable(fmt.Sprintf(format, args...))}
}

func failedWith(err error, code int) bool {
	f, ok := errors.AsType[failure](err)
	return ok && f.code == code
}

func exitCodeOf(status int) int {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return exitDenied
	case http.StatusNotFound:
		return exitNotFound
	case http.StatusConflict:
		return exitConflict
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return exitUnavailable
	}
	return exitOther
}
