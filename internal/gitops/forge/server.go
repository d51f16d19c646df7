package forge

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"time"

	"slipway/internal/calls"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/loopback"
)

const (
	maxAnswer    = 32 << 20
	maxArchive   = 256 << 20
	maxRejection = 64 << 10
	maxRedirects = 5
)

// errInternal marks a 500 that comes from the forge itself, and not from a proxy.
var errInternal = errors.New("internal server error")

// server makes the HTTP calls to one forge. It turns each failure into a fault or a [rejection] before a library sees it,
// since the libraries' own errors quote URLs, and some of their methods drop the status or the message.
type server struct {
	api       *url.URL
	transport *http.Transport
	now       func() time.Time
	rateLimit rateLimit
}

func newServer(api *url.URL, ca string, now func() time.Time) *server {
	transport := calls.NewTransport(ca)
	transport.MaxIdleConnsPerHost = parallelFetches
	transport.IdleConnTimeout, transport.TLSHandshakeTimeout = 30*time.Second, 10*time.Second
	return &server{api: api, transport: transport, now: now}
}

// credential returns the bearer token for a call.
type credential func(context.Context) (string, error)

func staticToken(token fleet.BearerToken) credential {
	return func(context.Context) (string, error) { return string(token), nil }
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (s *server) client(c credential) *http.Client {
	return &http.Client{
		Transport:     roundTripper(func(r *http.Request) (*http.Response, error) { return s.send(r, c) }),
		CheckRedirect: s.checkRedirect,
	}
}

func (s *server) send(r *http.Request, c credential) (*http.Response, error) {
	if err := s.rateLimit.check(s.api.Host, s.now()); err != nil {
		return nil, err
	}
	r = r.Clone(r.Context())
	r.Header.Set("User-Agent", "Slipway")
	var token string
	if s.isAPI(r.URL) {
		var err error
		if token, err = c(r.Context()); err != nil {
			return nil, err
		}
		if _, _, basic := r.BasicAuth(); !basic {
			r.Header.Set("Authorization", "Bearer "+token)
		}
	}

	response, err := calls.Forge.Do(r, s.transport.RoundTrip)
	if err != nil {
		return nil, connectionFault(r.URL.Host, err)
	}
	if response.StatusCode >= http.StatusBadRequest {
		defer response.Body.Close()
		return nil, s.failure(r, response, token)
	}
	limit := int64(maxAnswer)
	if isDownload(r.Context()) {
		limit = maxArchive
	}
	response.Body = http.MaxBytesReader(nil, response.Body, limit)
	return response, nil
}

func (s *server) failure(r *http.Request, response *http.Response, token string) error {
	refusal := &rejection{status: response.StatusCode}
	if s.isAPI(r.URL) { // another host may echo its signed URL
		refusal.message = messageOf(io.LimitReader(response.Body, maxRejection), token)
	}
	now := s.now()
	if wait, limited := rateLimited(response, refusal.message, now); limited {
		s.rateLimit.extend(now.Add(wait))
		return s.rateLimit.check(s.api.Host, now)
	}
	if response.StatusCode < http.StatusInternalServerError && response.StatusCode != http.StatusRequestTimeout {
		return refusal
	}
	outage := fault.Errorf(fault.Unavailable, "%s answered %d%s; if that lasts, check the forge's status", r.URL.Host, response.StatusCode, refusal.quote())
	if response.StatusCode == http.StatusInternalServerError && strings.HasPrefix(response.Header.Get("Content-Type"), "application/json") {
		return errors.Join(outage, errInternal)
	}
	return outage
}

func (s *server) isAPI(u *url.URL) bool {
	return u.Scheme == s.api.Scheme && strings.EqualFold(u.Host, s.api.Host)
}

// checkRedirect lets only an archive come from another host. It also keeps a write from turning into a GET, which would seem to succeed.
func (s *server) checkRedirect(r *http.Request, via []*http.Request) error {
	trusted := s.isAPI(r.URL) || isDownload(r.Context()) && isPrivate(r.URL)
	if !trusted || r.Method != via[0].Method || len(via) > maxRedirects {
		return fault.Errorf(fault.Refused, "%s answered with a redirect that Slipway does not follow; if the repository has moved, correct its URL, and if a sign-in page is in front of the forge, exempt the API", s.api.Host)
	}
	return nil
}

// isPrivate reports whether nobody else can read what is sent to a URL.
func isPrivate(u *url.URL) bool {
	return u.Scheme == "https" || u.Scheme == "http" && fleet.IsLoopback(u.Hostname())
}

type downloadKey struct{}

// asDownload marks the calls for an archive, which is larger than other answers and may be on another host.
func asDownload(ctx context.Context) context.Context {
	return context.WithValue(ctx, downloadKey{}, true)
}

func isDownload(ctx context.Context) bool { return ctx.Value(downloadKey{}) != nil }

// connectionFault does not quote a transport's error, which can hold anything that the server sent.
func connectionFault(host string, err error) error {
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, isPlain := errors.AsType[tls.RecordHeaderError](err)
	_, isDNS := errors.AsType[*net.DNSError](err)
	switch {
	case errors.Is(err, loopback.ErrRefused):
		return fault.Errorf(fault.Refused, "cannot reach %s: %v", host, loopback.ErrRefused)
	case isUntrusted:
		return fault.Errorf(fault.Refused, "the TLS certificate of %s is not trusted, has expired or is for another name; if your own CA signed it, add that CA to the repository's entry", host)
	case isPlain:
		return fault.Errorf(fault.Refused, "%s does not speak TLS; check the port in the repository's URL", host)
	case isDNS:
		return fault.Errorf(fault.Unavailable, "the name of %s could not be looked up; check the repository's URL", host)
	case errors.Is(err, syscall.ECONNREFUSED):
		return fault.Errorf(fault.Unavailable, "%s refused the connection; check the repository's URL, and that the forge is up", host)
	case errors.Is(err, context.DeadlineExceeded):
		return fault.Errorf(fault.Unavailable, "%s did not answer in time; if that lasts, check the forge's status", host)
	}
	return fault.Errorf(fault.Unavailable, "the connection to %s failed; if that lasts, check the network and the forge's status", host)
}
