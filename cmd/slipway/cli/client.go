package cli

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"slipway/handlers/api"
	"slipway/internal/fleet"
	"slipway/internal/loopback"
)

// Writes get longer, since they may wait for a cluster or for AWS.
const (
	readTimeout  = 30 * time.Second
	writeTimeout = 5 * time.Minute
)

// client calls the API of one server.
type client struct {
	server, token string
	http          *http.Client
}

func newClient(server, token, caFile string) (*client, error) {
	address, err := parseServer(server)
	if err != nil {
		return nil, err
	}
	token = strings.TrimSpace(token)
	if token == "" {
		return nil, fail(exitDenied, "set SLIPWAY_TOKEN or --token to an API token; slipway token create makes one")
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, fail(exitDenied, "the token has a space or another character that no token has: copy it again")
	}
	var proxy loopback.ProxyFunc
	if address.Scheme == "https" { // a proxy could read plain HTTP
		proxy = http.ProxyFromEnvironment
	}
	transport := &http.Transport{Proxy: loopback.Proxy(proxy), TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12}}
	if caFile != "" {
		pem, err := os.ReadFile(caFile)
		if err != nil {
			return nil, fmt.Errorf("--ca-file: %w", err)
		}
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--ca-file: %s holds no certificate in PEM", caFile)
		}
	}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &client{strings.TrimSuffix(strings.TrimRight(address.String(), "/"), api.Prefix), token, &http.Client{Transport: transport, CheckRedirect: stay}}, nil
}

// parseServer never quotes a rejected URL, which may hold a password.
func parseServer(server string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(server))
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("set SLIPWAY_SERVER or --server to the server's URL, such as https://slipway.example.com")
	case u.User != nil || u.RawQuery != "" || u.ForceQuery || u.Fragment != "":
		return nil, errors.New("--server takes a URL with no user, password, query or fragment")
	case u.Scheme == "http" && !fleet.IsLoopback(u.Hostname()):
		return nil, fmt.Errorf("plain HTTP would expose the token on its way to %s: use https://, or a tunnel to 127.0.0.1", u.Host)
	}
	return u, nil
}

// do sends a request, and returns the body of a successful response.
func (c *client) do(ctx context.Context, method, path string, body any) ([]byte, error) {
	timeout := writeTimeout
	if method == http.MethodGet {
		timeout = readTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var text []byte
	if body != nil {
		var err error
		if text, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.server+api.Prefix+path, bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.transportError(method, err)
	}
	defer response.Body.Close()
	if text, err = io.ReadAll(response.Body); err != nil {
		return nil, c.transportError(method, err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, c.statusError(response.StatusCode, text)
	}
	return text, nil
}

func (c *client) transportError(method string, err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fail(exitOther, "cannot trust %s (%v): check --server, or name its CA with --ca-file", c.server, untrusted.Err)
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return fail(exitOther, "%s speaks plain HTTP: check --server", c.server)
	}
	if op, ok := errors.AsType[*net.OpError](err); method != http.MethodGet && (!ok || op.Op != "dial") {
		return fail(exitUnavailable, "%s did not answer (%v): it may have acted, so check before you try again", c.server, err)
	}
	return fail(exitUnavailable, "cannot reach %s (%v): check --server, and that the server runs", c.server, err)
}

func (c *client) statusError(status int, body []byte) error {
	var problem struct{ Detail string }
	_ = json.Unmarshal(body, &problem) // a proxy's page has no detail
	switch {
	case status < http.StatusBadRequest:
		return fail(exitOther, "%s answered with a redirect, which a token never follows: give --server the final URL", c.server)
	case status == http.StatusUnauthorized && problem.Detail != "":
		return fail(exitDenied, "%s refused the token: %s. Set SLIPWAY_TOKEN to one that works", c.server, problem.Detail)
	case status == http.StatusUnauthorized:
		return fail(exitDenied, "%s refused the token, which is wrong, expired or revoked: set SLIPWAY_TOKEN to a new one", c.server)
	case problem.Detail == "":
		return fail(exitCodeOf(status), "%s answered %d %s: check --server, and that the server runs", c.server, status, http.StatusText(status))
	}
	return fail(exitCodeOf(status), "%s", problem.Detail)
}

// result keeps the raw JSON with its decoded value, so that -o json also prints fields that a newer server adds.
type result[T any] struct {
	value T
	raw   json.RawMessage
}

func (a *result[T]) UnmarshalJSON(text []byte) error {
	a.raw = bytes.Clone(text)
	return json.Unmarshal(text, &a.value)
}

func (a result[T]) MarshalJSON() ([]byte, error) { return a.raw, nil }

func call[T any](ctx context.Context, c *client, method, path string, body any) (a result[T], err error) {
	text, err := c.do(ctx, method, path, body)
	if err == nil && json.Unmarshal(text, &a) != nil {
		err = fail(exitOther, "%s does not answer as Slipway does: check --server", c.server)
	}
	return a, err
}

func get[T any](ctx context.Context, c *client, path string) (result[T], error) {
	return call[T](ctx, c, http.MethodGet, path, nil)
}

func post[T any](ctx context.Context, c *client, path string, body any) (result[T], error) {
	return call[T](ctx, c, http.MethodPost, path, body)
}

// list fetches pages until it has at least most items, or all of them if most is zero.
func list[T any](ctx context.Context, c *client, path string, query url.Values, most int) (api.List[result[T]], error) {
	all := api.List[result[T]]{Items: []result[T]{}}
	for {
		query.Set("limit", fmt.Sprint(min(fleet.MaxPageSize, cmp.Or(max(most-len(all.Items), 0), fleet.MaxPageSize))))
		page, err := get[api.List[result[T]]](ctx, c, path+"?"+query.Encode())
		if err != nil {
			return all, err
		}
		all.Items, all.Total, all.Next = append(all.Items, page.value.Items...), page.value.Total, page.value.Next
		if all.Next == "" || most > 0 && len(all.Items) >= most {
			return all, nil
		}
		query.Set("cursor", all.Next)
	}
}
