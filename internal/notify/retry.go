package notify

import (
	"errors"
	"net/http"
	"strconv"
	"time"
)

// retryAfter returns the wait that a Retry-After header asks for, or zero without one.
// A date is measured from the response's Date header, since the two clocks may differ.
func retryAfter(header http.Header, now time.Time) time.Duration {
	text := header.Get("Retry-After")
	// A number that is out of range comes back as the largest that fits.
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	until, err := http.ParseTime(text)
	if err != nil {
		return 0
	}
	if theirs, err := http.ParseTime(header.Get("Date")); err == nil {
		now = theirs
	}
	return max(until.Sub(now), 0)
}
