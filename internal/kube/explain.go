package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"slipway/internal/calls"
	"slipway/internal/fleet"
)

// explain turns a client's error into one that names the server and the cause,
// classed by whether trying again can help.
func (c *Client) explain(err error) error {
	if _, explained := errors.AsType[*fleet.Error](err); err == nil || explained {
		return err
	}
	host := c.config.Host
	if answer, ok := errors.AsType[*apierrors.StatusError](err); ok {
		code, message := int(answer.ErrStatus.Code), fleet.Sanitize(answer.ErrStatus.Message)
		if apierrors.IsUnexpectedServerError(err) {
			message = http.StatusText(code) // the body is some proxy's, and may echo the request's headers
		}
		switch {
		case code == http.StatusUnauthorized:
			return &fleet.Error{Code: fleet.Refused, Cause: fleet.CauseCredential, Message: host + " rejected the credentials, which are wrong or have expired"}
		case code == http.StatusNotFound && !apierrors.IsUnexpectedServerError(err):
			return fleet.Errorf(fleet.NotFound, "%s", message)
		case code == http.StatusConflict:
			return fleet.Errorf(fleet.Conflict, "%s", message)
		case code >= 500, code == http.StatusTooManyRequests, code == http.StatusRequestTimeout, code == http.StatusNotFound,
			code == http.StatusGone: // a list's later page expired
			return fleet.Errorf(fleet.Unavailable, "%s answered %d: %s", host, code, message)
		default:
			return fleet.Errorf(fleet.Refused, "%s answered %d: %s", host, code, message)
		}
	}

	if c.proxy != "" {
		host += ", through the proxy " + fleet.Sanitize(c.proxy.String()) + ","
	}
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fleet.Errorf(fleet.Unavailable, "the certificate of %s is not trusted: %s", host, fleet.Sanitize(bad.Err.Error()))
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fleet.Errorf(fleet.Unavailable, "%s is unreachable: it did not answer in time", host)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		cause := calls.Redact(failed.Err.Error(), proxyCredentials(c.proxy)...) // the words of a proxy that refuses are its own
		return fleet.Errorf(fleet.Unavailable, "%s is unreachable: %s", host, fleet.Sanitize(cause))
	}
	// What is left are answers that could not be decoded, and those errors quote the body: it may be a Secret.
	return fleet.Errorf(fleet.Unavailable, "%s sent an answer that is cut short, or is not from Kubernetes", host)
}
