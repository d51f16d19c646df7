package checks

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/prometheus/common/model"

	"slipway/internal/calls"
	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/loopback"
)

const (
	maxBody   = 4 << 20
	maxLabels = 160 // characters, in a message
)

// client makes the requests of one evaluation.
type client struct {
	check   fleet.TeamCheck
	address *url.URL // with the placeholders filled in
}

// send follows no redirect: a sign-in page must not pass, and the token must not travel.
func (c client) send(r *http.Request) (*http.Response, error) {
	transport := calls.NewTransport(c.check.CA)
	transport.DisableKeepAlives = true
	defer transport.CloseIdleConnections() // ends a dial or a handshake that outlives the request
	r.Header.Set("User-Agent", "Slipway")
	if c.check.Token != "" {
		r.Header.Set("Authorization", "Bearer "+string(c.check.Token))
	}
	response, err := calls.Checks.Do(r, transport.RoundTrip)
	if err != nil {
		return nil, c.explain(r.Context(), err)
	}
	return response, nil
}

// fetch returns a response with its whole body.
func (c client) fetch(r *http.Request) (*http.Response, []byte, error) {
	response, err := c.send(r)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxBody+1))
	if err != nil {
		return nil, nil, c.explain(r.Context(), err)
	}
	if len(body) > maxBody {
		return nil, nil, fmt.Errorf("the answer is larger than the limit of %d MiB: narrow the check", maxBody>>20)
	}
	return response, body, nil
}

// endpoint returns the URL of a path of the server's API. The check's URL may already end with the start of that path.
func (c client) endpoint(api, resource string) *url.URL {
	base := strings.TrimRight(c.address.EscapedPath(), "/")
	u := *c.address
	u.Path, u.RawPath = "/", ""
	return u.JoinPath(strings.TrimSuffix(strings.TrimSuffix(base, api+resource), api), api, resource)
}

// explain does not quote a transport's error, which can hold anything that the server sent.
func (c client) explain(ctx context.Context, err error) error {
	host := c.address.Host
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("the TLS certificate of %s is not trusted, has expired or is for another name", host)
	}
	_, isDNS := errors.AsType[*net.DNSError](err)
	_, isPlain := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("%s did not answer within %s", host, c.check.Timeout)
	case errors.Is(err, loopback.ErrRefused):
		return loopback.ErrRefused
	case isDNS:
		return fmt.Errorf("the name %s could not be looked up", c.address.Hostname())
	case isPlain:
		return fmt.Errorf("%s does not speak TLS", host)
	case errors.Is(err, syscall.ECONNREFUSED):
		return fmt.Errorf("%s refused the connection", host)
	}
	return fmt.Errorf("the connection to %s failed", host)
}

// answered describes a status in words of our own.
func (c client) answered(code int) string {
	clause := strings.TrimSpace(fmt.Sprintf("%s answered %d %s", c.address.Host, code, http.StatusText(code)))
	if code/100 == 3 {
		return clause + ", and Slipway follows no redirect"
	}
	return clause
}

// redact removes the token from a server's text, however short it is. It must come before any quoting or shortening.
func (c client) redact(text string) string {
	if c.check.Token == "" {
		return text
	}
	return strings.ReplaceAll(text, string(c.check.Token), "…")
}

// describe writes a series or an alert as PromQL does, with the value of one label in front.
func (c client) describe(labels model.LabelSet, nameLabel model.LabelName) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		if name != nameLabel {
			pairs = append(pairs, c.redact(string(name))+"="+strconv.Quote(display.Sanitize(c.redact(string(labels[name])))))
		}
	}
	text := c.redact(string(labels[nameLabel]))
	if len(pairs) > 0 {
		text += "{" + strings.Join(pairs, ", ") + "}"
	}
	return display.Shorten(display.Sanitize(text), maxLabels)
}
