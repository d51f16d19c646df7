package forge

import (
	"context"
	"errors"
	"net/http"

	"slipway/internal/fault"
)

// explain turns the error of an attempt, such as "push", into a fault. It quotes no library's error, which may hold a signed URL.
func (c *client) explain(err error, attempt string) error {
	if err == nil {
		return nil
	}
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return known
	}
	switch r := rejectionOf(err); {
	case r.status == http.StatusUnauthorized:
		return fault.Errorf(fault.Refused, "%s does not accept the token of repository %s%s; it is wrong, expired or revoked, so put a new one in the config", c.server.api.Host, c.repo.Name, r.quote())
	case r.status == http.StatusForbidden:
		return fault.Errorf(fault.Refused, "the token may not %s in %s%s; it needs %s", attempt, c.repo.URL, r.quote(), c.api.rights())
	case r.status == http.StatusNotFound:
		return fault.Errorf(fault.Refused, "%s does not exist, or the token may not %s in it; check the URL, and that the token has %s", c.repo.URL, attempt, c.api.rights())
	case r.status != 0:
		return fault.Errorf(fault.Refused, "%s answered %d when Slipway tried to %s%s; check the repository's settings and rules", c.repo.URL, r.status, attempt, r.quote())
	case isTooLong(err):
		return fault.Errorf(fault.TooLarge, "an answer of %s is larger than the limit of %d MiB; %s", c.server.api.Host, maxAnswer>>20, narrowPath)
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return connectionFault(c.server.api.Host, err)
	}
	return c.unreadable()
}

// unreadable is Unavailable, since a write may have taken effect.
func (c *client) unreadable() error {
	return fault.Errorf(fault.Unavailable, "the answer of %s was cut short, or is not from the API of %s; if that lasts, check the repository's type and URL", c.server.api.Host, c.repo.Forge)
}

func isTooLong(err error) bool {
	_, is := errors.AsType[*http.MaxBytesError](err)
	return is
}
