package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"slipway/internal/calls"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// explain turns a client-go error into one that names the server and the cause.
// Its code tells whether a retry can help.
func (c *Client) explain(err error) error {
	if _, explained := errors.AsType[*fault.Error](err); err == nil || explained {
		return err
	}
	host := c.config.Host
	if answer, ok := errors.AsType[*apierrors.StatusError](err); ok {
		code, message := int(answer.ErrStatus.Code), display.Sanitize(answer.ErrStatus.Message)
		if apierrors.IsUnexpectedServerError(err) {
			message = http.StatusText(code) // the body comes from a proxy, and may echo the request's headers
		}
		switch {
		case code == http.StatusUnauthorized:
			return fleet.CauseCredential.Errorf(fault.Refused, "%s rejected the credentials, which are wrong or have expired", host)
		case code == http.StatusNotFound:
			return c.explainNotFound(answer, message)
		case code == http.StatusConflict:
			return fault.Errorf(fault.Conflict, "%s", message)
		case code >= 500, code == http.StatusTooManyRequests, code == http.StatusRequestTimeout,
			code == http.StatusGone: // the list's continue token expired
			return fault.Errorf(fault.Unavailable, "%s answered %d: %s", host, code, message)
		default:
			return fault.Errorf(fault.Refused, "%s answered %d: %s", host, code, message)
		}
	}

	if c.proxy != "" {
		host += ", through the proxy " + display.Sanitize(c.proxy.String()) + ","
	}
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fault.Errorf(fault.Unavailable, "the certificate of %s is not trusted: %s", host, display.Sanitize(bad.Err.Error()))
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fault.Errorf(fault.Unavailable, "%s is unreachable: it did not answer in time", host)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		cause := calls.Redact(failed.Err.Error(), proxyCredentials(c.proxy)...) // a proxy's error may echo its credentials
		return fault.Errorf(fault.Unavailable, "%s is unreachable: %s", host, display.Sanitize(cause))
	}
	// The remaining errors come from decoding. They quote the body, which may be a Secret.
	return fault.Errorf(fault.Unavailable, "%s sent an answer that is cut short, or is not from Kubernetes", host)
}

// NotServedError means that the API server does not serve a resource.
// Its code is not NotFound: the objects may still exist under another API version.
type NotServedError struct{ error }

// Unwrap returns the fault.Error.
func (e NotServedError) Unwrap() error { return e.error }

// explainNotFound tells a missing object from a missing resource. A missing resource invalidates the discovery cache.
func (c *Client) explainNotFound(answer *apierrors.StatusError, message string) error {
	hasStatus := !apierrors.IsUnexpectedServerError(answer) // a plain-text 404 may come from a proxy, or be for a deleted CRD
	if details := answer.ErrStatus.Details; hasStatus && details != nil && details.Name != "" {
		return fault.Errorf(fault.NotFound, "%s", message)
	}
	c.mapper.Store(nil)
	err := fault.Errorf(fault.Unavailable, "%s answered 404: %s", c.config.Host, message)
	if hasStatus {
		return NotServedError{err}
	}
	return err
}
