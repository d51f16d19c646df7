// Package notify posts notices to Slack-compatible chats and to signed webhooks.
//
// Only this package holds their URLs and secrets. A chat's URL is a credential, so errors from
// here never quote any part of a URL, or any part of a response except its status.
package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"slipway/internal/fault"
	"slipway/internal/loopback"
	"slipway/internal/notice"
)

// Sender sends notices to the endpoints of the config file.
type Sender struct {
	// Timeout bounds one attempt, from the dial to the end of the response.
	Timeout   time.Duration
	base      string
	endpoints atomic.Pointer[[]Endpoint]
}

// New returns a Sender whose notices link to pages under base.
func New(base string, endpoints []Endpoint) *Sender {
	c := &Sender{Timeout: 15 * time.Second, base: strings.TrimRight(base, "/")}
	c.SetEndpoints(endpoints)
	return c
}

// SetEndpoints replaces the endpoints for every later attempt.
func (c *Sender) SetEndpoints(endpoints []Endpoint) { c.endpoints.Store(&endpoints) }

// client follows no redirects, which would send a notice somewhere that nobody configured. Notices are too rare for keep-alives.
var client = &http.Client{
	Transport:     &http.Transport{Proxy: loopback.Proxy(http.ProxyFromEnvironment), DisableKeepAlives: true, MaxResponseHeaderBytes: maxResponse},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

const maxResponse = 64 << 10

// Receivers returns the endpoints without their URLs and secrets.
func (c *Sender) Receivers() (receivers []notice.Receiver) {
	for _, e := range *c.endpoints.Load() {
		receivers = append(receivers, e.Receiver)
	}
	return receivers
}

// Send makes one attempt. The error is Refused if a retry cannot help, and Throttled if the receiver sent Retry-After.
func (c *Sender) Send(ctx context.Context, d notice.Delivery, now time.Time) error {
	endpoints := *c.endpoints.Load()
	i := slices.IndexFunc(endpoints, func(e Endpoint) bool { return e.Receiver.Name == d.Receiver })
	if i < 0 {
		return fault.Errorf(fault.Refused, "the receiver is not in the config file")
	}
	to, link := endpoints[i], c.base+d.Notice.Path
	header := http.Header{"Content-Type": {"application/json"}, "User-Agent": {"Slipway"}}
	body := slackBody(d.Notice, link)
	if to.Receiver.Kind == notice.Webhook {
		id, timestamp := "msg_"+d.ID, strconv.FormatInt(now.Unix(), 10)
		body = webhookBody(d.Notice, link)
		header.Set("Webhook-Id", id)
		header.Set("Webhook-Timestamp", timestamp)
		header.Set("Webhook-Signature", to.Secret.sign(id, timestamp, body))
	}

	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, *to.URL.text, bytes.NewReader(body))
	if err != nil {
		return fault.Errorf(fault.Refused, "the receiver's URL cannot be used")
	}
	request.Header = header
	response, err := client.Do(request)
	if err != nil {
		return fault.Errorf(fault.Unavailable, "%s", c.explain(err))
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxResponse) // only the status matters
	err = statusError(response.StatusCode)
	if wait := retryAfter(response.Header, now); wait > 0 && fault.CodeOf(err) == fault.Unavailable {
		return notice.Throttled{Err: err, Wait: wait}
	}
	return err
}

// explain describes a transport error without quoting it, since errors from net/http contain the URL.
func (c *Sender) explain(err error) string {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "the receiver's host name could not be looked up"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "the receiver's TLS certificate is not trusted, has expired or is for another name"
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return "the receiver did not answer within " + c.Timeout.String()
	case errors.Is(err, syscall.ECONNREFUSED):
		return "the receiver refused the connection"
	case errors.Is(err, loopback.ErrRefused):
		return loopback.ErrRefused.Error()
	case errors.Is(err, http.ErrSchemeMismatch):
		return "the receiver does not speak TLS"
	}
	return "the connection to the receiver failed"
}

func statusError(code int) error {
	status := strings.TrimSpace(strconv.Itoa(code) + " " + http.StatusText(code))
	switch class := code / 100; {
	case class == 2:
		return nil
	case class == 3:
		return fault.Errorf(fault.Refused, "the receiver answered %s, and Slipway follows no redirect: configure the final URL", status)
	case class == 4 && code != http.StatusRequestTimeout && code != http.StatusTooManyRequests:
		return fault.Errorf(fault.Refused, "the receiver answered %s", status)
	}
	return fault.Errorf(fault.Unavailable, "the receiver answered %s", status)
}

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
