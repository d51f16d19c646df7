package forge

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"slipway/internal/fault"
)

// rateLimit holds calls back until a forge's limit ends. GitHub may ban a client that keeps calling.
type rateLimit struct {
	mu    sync.Mutex
	until time.Time
}

func (l *rateLimit) extend(until time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if until.After(l.until) {
		l.until = until
	}
}

func (l *rateLimit) check(host string, now time.Time) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !now.Before(l.until) {
		return nil
	}
	return fault.Errorf(fault.Unavailable, "the rate limit of %s is reached, so Slipway makes no call to it until %s; if this recurs, give Slipway a token or an app of its own",
		host, l.until.UTC().Format("15:04:05 UTC"))
}

// rateLimited reports whether an error answer is a rate limit, and how long that lasts.
func rateLimited(response *http.Response, message string, now time.Time) (wait time.Duration, limited bool) {
	header := response.Header
	spent := cmp.Or(header.Get("X-RateLimit-Remaining"), header.Get("RateLimit-Remaining")) == "0"
	retryAfter := header.Get("Retry-After")
	switch response.StatusCode {
	case http.StatusTooManyRequests:
		limited = true
	case http.StatusForbidden: // as GitHub also says it
		limited = spent || retryAfter != "" || strings.Contains(strings.ToLower(message), "rate limit")
	case http.StatusUnprocessableEntity: // GitHub's limit on new pull requests, which a rollout can reach
		limited = strings.Contains(message, "submitted too quickly")
	}
	if !limited {
		return 0, false
	}

	if date, err := http.ParseTime(header.Get("Date")); err == nil {
		now = date // the end is by the forge's clock
	}
	wait = time.Minute
	if seconds, err := strconv.ParseInt(retryAfter, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if end, err := http.ParseTime(retryAfter); err == nil {
		wait = end.Sub(now)
	} else if end, err := strconv.ParseInt(cmp.Or(header.Get("X-RateLimit-Reset"), header.Get("RateLimit-Reset")), 10, 64); err == nil && spent {
		wait = time.Unix(end, 0).Sub(now)
	}
	return min(max(wait, time.Second), time.Hour), true
}
