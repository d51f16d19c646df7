package web

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gorilla/websocket"

	"slipway/handlers"
	"slipway/handlers/api"
	"slipway/internal/account"
	"slipway/internal/auth"
	"slipway/internal/loopback"
	"slipway/internal/testkit"
)

// client is someone who calls the site. The only redirect that it follows by itself leads back to a form, as after a refusal.
type client struct {
	*site
	header  http.Header
	session string
	stays   bool // it follows none at all
}

func (s *site) anonymous() client { return client{site: s, header: http.Header{}} }

// browser has a new session of the account that is named after the role.
func (s *site) browser(role account.Role) client {
	return s.withSession(testkit.Must(s.Accounts.SignIn(s.t.Context(), s.user(string(role), role), "127.0.0.1")))
}

func (s *site) withSession(session string) client {
	c := s.anonymous().with("Cookie", handlers.SessionCookie+"="+s.secret(session))
	c.session = session
	return c
}

// program has a new API token of the account that is named after the role.
func (s *site) program(role account.Role) client {
	token := testkit.Must(s.Accounts.CreateTokenFor(s.t.Context(), s.user(string(role), role).Name, "test", 0))
	return s.anonymous().with("Authorization", "Bearer "+s.secret(token))
}

// with returns a client that also sends this header.
func (c client) with(name, value string) client {
	c.header = c.header.Clone()
	c.header.Set(name, value)
	return c
}

func (c client) send(method, path, contentType string, body io.Reader) reply {
	c.t.Helper()
	request := testkit.Must(http.NewRequestWithContext(c.t.Context(), method, c.url+path, body))
	request.Header, request.Host = c.with("Content-Type", contentType).header, c.header.Get("Host")
	response, err := (&http.Transport{Proxy: loopback.Proxy(nil), DisableKeepAlives: true, ResponseHeaderTimeout: waitTimeout}).RoundTrip(request)
	if err != nil {
		c.t.Fatalf("%s %s: %v", method, path, err)
	}
	defer response.Body.Close()
	answer := c.read(method+" "+path, response)
	if to := testkit.Must(url.Parse(answer.headers.Get("Location"))); to.Query().Has(handlers.SentParam) && !c.stays && answer.cookie() == nil {
		return answer.follow()
	}
	return answer
}

// staying returns a client that follows no redirect by itself.
func (c client) staying() client {
	c.stays = true
	return c
}

// withCookie returns a client that sends this cookie, in place of any of that name.
func (c client) withCookie(cookie *http.Cookie) client {
	jar := &http.Request{Header: http.Header{}}
	jar.AddCookie(cookie)
	for _, old := range (&http.Request{Header: c.header}).Cookies() {
		if old.Name != cookie.Name {
			jar.AddCookie(old)
		}
	}
	if cookie.Name == handlers.SessionCookie {
		c.session = c.secret(cookie.Value)
	}
	return c.with("Cookie", jar.Header.Get("Cookie"))
}

func (c client) read(request string, response *http.Response) reply {
	body := testkit.Must(io.ReadAll(io.TeeReader(response.Body, &c.sent)))
	return reply{client: c, request: request, status: response.StatusCode, headers: response.Header, body: string(body)}
}

func (c client) get(path string) reply {
	c.t.Helper()
	return c.send(http.MethodGet, path, "", nil)
}

// fields are the values of a form.
type fields map[string]string

// post sends a form without first loading its page. It adds the session's anti-forgery token, unless one is given.
func (c client) post(path string, typed fields) reply {
	c.t.Helper()
	values := url.Values{}
	if c.session != "" {
		values.Set("csrf", auth.FormToken(c.session))
	}
	for name, value := range typed {
		values.Set(name, value)
	}
	return c.send(http.MethodPost, path, "application/x-www-form-urlencoded", strings.NewReader(values.Encode()))
}

// object is a JSON object.
type object = map[string]any

// call calls the JSON API, as in call("POST /clusters", object{...}). A string is sent as it is, and nil sends no body.
func (c client) call(operation string, body any) reply {
	c.t.Helper()
	method, path, _ := strings.Cut(operation, " ")
	if body == nil {
		return c.send(method, api.Prefix+path, "", nil)
	}
	text, raw := body.(string)
	if !raw {
		text = string(testkit.Must(json.Marshal(body)))
	}
	return c.send(method, api.Prefix+path, "application/json", strings.NewReader(text))
}

// reply is a response. Its checks return it, so that they can be chained.
type reply struct {
	client  client
	request string
	status  int
	headers http.Header
	body    string
}

// want checks the status, and that the body holds each text. In a page, that is the text that a person sees.
func (r reply) want(status int, texts ...string) reply {
	t := r.client.t
	t.Helper()
	body := r.body
	if strings.HasPrefix(r.headers.Get("Content-Type"), "text/html") {
		body = textOf(r.document())
	}
	if r.status != status {
		t.Fatalf("%s: status %d, want %d: %.2000s", r.request, r.status, status, body)
	}
	for _, text := range texts {
		if !strings.Contains(body, text) {
			t.Errorf("%s: no %q in: %.2000s", r.request, text, body)
		}
	}
	return r
}

// follow checks for a redirect, and loads its target with any session that it began.
func (r reply) follow() reply {
	r.client.t.Helper()
	r.want(http.StatusSeeOther)
	for _, cookie := range (&http.Response{Header: r.headers}).Cookies() {
		if cookie.Value != "" {
			r.client = r.client.withCookie(cookie)
		}
	}
	return r.client.get(r.headers.Get("Location"))
}

// cookie returns the first cookie that the reply sets for signing in, or nil.
func (r reply) cookie() *http.Cookie {
	for _, cookie := range (&http.Response{Header: r.headers}).Cookies() {
		if cookie.Name != handlers.BrowserCookie {
			return cookie
		}
	}
	return nil
}

// problem checks for an RFC 9457 error whose detail names the cause.
func (r reply) problem(status int, cause string) {
	t := r.client.t
	t.Helper()
	r.want(status).wantJSON(fields{"status": strconv.Itoa(status), "title": http.StatusText(status)})
	if kind := r.headers.Get("Content-Type"); kind != "application/problem+json" {
		t.Errorf("%s: the content type is %q", r.request, kind)
	}
	if detail := r.at("detail"); !strings.Contains(detail, cause) {
		t.Errorf("%s: the detail %q does not say %q", r.request, detail, cause)
	}
}

// at returns the JSON value at a path such as "phases.0.name", as text. The step "#" is the length of a list.
func (r reply) at(path string) string {
	r.client.t.Helper()
	var value any
	_ = json.Unmarshal([]byte(r.body), &value) // what is not JSON has nothing at any path
	for step := range strings.SplitSeq(path, ".") {
		list, isList := value.([]any)
		members, _ := value.(object)
		switch i, err := strconv.Atoi(step); {
		case isList && step == "#":
			value = len(list)
		case isList && err == nil && i < len(list):
			value = list[i]
		default:
			value = members[step]
		}
	}
	if value == nil {
		r.client.t.Fatalf("%s: nothing at %s in %.2000s", r.request, path, r.body)
	}
	return fmt.Sprint(value)
}

func (r reply) wantJSON(want fields) reply {
	r.client.t.Helper()
	for path, value := range want {
		if got := r.at(path); got != value {
			r.client.t.Errorf("%s: %s is %q, want %q", r.request, path, got, value)
		}
	}
	return r
}

// socket is an open page's connection to the hub.
type socket struct {
	*site
	conn *websocket.Conn
}

// dial tries to open a socket, and returns the answer to the handshake. Each parameter is as in "delta=1".
func (c client) dial(page string, parameters ...string) (socket, reply) {
	c.t.Helper()
	path := strings.Join(append([]string{socketPath + "?page=" + url.QueryEscape(page)}, parameters...), "&")
	conn, response, err := (&websocket.Dialer{Proxy: loopback.Proxy(nil)}).DialContext(c.t.Context(), "ws"+strings.TrimPrefix(c.url, "http")+path, c.header)
	if response == nil {
		c.t.Fatalf("dial %s: %v", path, err)
	}
	defer response.Body.Close()
	if conn != nil {
		c.t.Cleanup(func() { _ = conn.Close() })
	}
	return socket{c.site, conn}, c.read("GET "+path, response)
}

// watch opens a socket on a page.
func (c client) watch(page string) socket {
	c.t.Helper()
	s, handshake := c.dial(page)
	handshake.want(http.StatusSwitchingProtocols)
	return s
}

// next returns the next frame that is not a heartbeat.
func (s socket) next() (string, error) {
	testkit.Check(s.conn.SetReadDeadline(time.Now().Add(waitTimeout)))
	for {
		_, frame, err := s.conn.ReadMessage()
		if !utf8.Valid(frame) {
			s.t.Errorf("a browser would drop the socket, since a frame is not UTF-8: %.2000q", frame)
		}
		if err != nil || len(frame) > 0 {
			_, _ = s.sent.Write(frame)
			return string(frame), err
		}
	}
}

// until reads frames until one holds the text, and returns that one.
func (s socket) until(text string) string {
	s.t.Helper()
	for {
		if frame, err := s.next(); err != nil {
			s.t.Fatalf("the socket ended before it said %q: %v", text, err)
		} else if strings.Contains(frame, text) {
			return frame
		}
	}
}

// wantClosed reads to the end of the socket, and checks the code that it ends with.
func (s socket) wantClosed(code int) {
	s.t.Helper()
	var err error
	for err == nil {
		_, err = s.next()
	}
	if !websocket.IsCloseError(err, code) {
		s.t.Errorf("the socket ended with %v, want code %d", err, code)
	}
}
