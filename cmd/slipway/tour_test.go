package main

import (
	"context"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"slipway/handlers"
	"slipway/handlers/api"
	"slipway/internal/aws"
	"slipway/internal/config"
	"slipway/internal/demo"
	"slipway/internal/fleet"
	"slipway/internal/loopback"
	"slipway/internal/sandbox"
	"slipway/internal/testkit"
)

// tour runs the demo's fleet, and collects all that Slipway shows of it.
// It finds pages by their links, JSON by the OpenAPI document and commands by their names, so a new one is visited too.
type tour struct {
	serving
	t           *testing.T
	dir, config string
	env         remote // for the server and the commands
	logFormat   string
	simulation  *sandbox.Sandbox
	simulated   demo.Fleet
	services    handlers.Services
	token       string // an admin's
	shown       []output
}

// output is one thing that Slipway has shown.
type output struct{ kind, where, text string }

const tourTick = 200 * time.Millisecond

func newTour(t *testing.T, config string) *tour {
	simulation := testkit.Must(sandbox.Start(tourTick))
	t.Cleanup(simulation.Close)
	return &tour{t: t, dir: t.TempDir(), config: configFile(t, config), logFormat: "text", simulation: simulation, simulated: demo.Populate(simulation, 0)}
}

// open starts the server, which sets the demo's scene the first time. It returns once all has been read afresh.
func (o *tour) open() {
	s := server{listen: "127.0.0.1:0", dataDir: dataDir(o.dir), logLevel: slog.LevelDebug, logFormat: o.logFormat, stallAfter: time.Minute, checkInterval: time.Hour, eksPoll: tourTick, pullPoll: 5 * tourTick}
	s.config = testkit.Must(config.Read(o.config, func(name string) string { return o.env[name] }))
	settings := testkit.Must(demo.Config(time.Now()))
	settings.Rules.Checks = slices.Concat(o.simulated.Checks, s.config.Rules.Checks)
	settings.Rules.Repositories = slices.Concat(o.simulated.Repositories, s.config.Rules.Repositories)
	s.config.Rules, s.config.Lifecycle, s.config.AWS = settings.Rules, settings.Lifecycle, settings.AWS
	accounts := settings.AWS.ClientConfig()
	accounts.EKSRate = 1e6
	s.cloud = aws.NewAt(o.simulation.AWS().URL, accounts)

	ctx, cancel := context.WithCancel(context.Background())
	r, began := &running{t: o.t, interrupt: cancel, ended: make(chan struct{})}, time.Now()
	go func() {
		defer close(r.ended)
		r.err = s.run(ctx, &r.stderr, func(ctx context.Context, services handlers.Services, address string) (err error) {
			if o.services = services; o.token == "" {
				o.token, err = demo.SetScene(ctx, services, o.simulated, tourTick)
			}
			if err == nil {
				_, err = fmt.Fprintln(&r.stdout, address)
			}
			return err
		})
	}()
	o.t.Cleanup(func() { cancel(); <-r.ended })
	o.serving = serving{r, r.printed(`(http://.*)`)}

	for _, c := range o.clusters() {
		_, _ = o.services.Clusters.Refresh(ctx, c.ID) // it may be gone by now
	}
	o.awaitChecksSince(began.Truncate(time.Millisecond))
}

func (o *tour) awaitChecksSince(since time.Time) {
	var unchecked []string
	poll := time.Tick(tourTick)
	if !testkit.Eventually(waitTimeout, func() bool {
		<-poll
		unchecked = nil
		for _, c := range o.clusters() {
			if c.CheckedAt.Before(since) {
				unchecked = append(unchecked, c.Name)
			}
		}
		return len(unchecked) == 0
	}) {
		o.t.Fatalf("gave up waiting for a check of %q", unchecked)
	}
}

func (o *tour) close() {
	o.stop()
	o.shown = append(o.shown, output{o.logFormat + " log", "the log", o.stderr.String()})
}

func (o *tour) clusters() []fleet.Cluster {
	return testkit.Must(o.services.DB.Clusters(o.t.Context(), fleet.Query{Limit: fleet.MaxPageSize})).Items
}

// awaitShown waits until the JSON at a path matches a pattern.
func (o *tour) awaitShown(path, pattern string) {
	o.t.Helper()
	poll, wanted, text := time.Tick(tourTick), regexp.MustCompile(pattern), ""
	if !testkit.Eventually(waitTimeout, func() bool {
		<-poll
		text = o.call(http.StatusOK, "GET "+api.Prefix+path, o.token, nil)
		return wanted.MatchString(text)
	}) {
		o.t.Fatalf("gave up waiting for %s at %s: %.2000s", pattern, path, text)
	}
}

// awaitStuckUpgrades waits until the demo's stuck upgrades say why they wait.
func (o *tour) awaitStuckUpgrades() {
	for _, trouble := range []string{`"cause":"drain-blocked"`, "InsufficientInstanceCapacity", `"cause":"eviction-failed"`, "Waiting for you to (merge|commit)"} {
		o.awaitShown("/upgrades", trouble)
	}
}

// ask makes a request as the admin, records the response, and returns its status and body. Only an internal error fails the test.
func (o *tour) ask(request string, body any) (int, string) {
	o.t.Helper()
	text, kind := "", "application/json"
	switch body := body.(type) {
	case nil:
	case string:
		text = body
	case url.Values:
		text, kind = body.Encode(), "application/x-www-form-urlencoded"
	default:
		text = string(testkit.Must(json.Marshal(body)))
	}
	method, path, _ := strings.Cut(request, " ")
	r := testkit.Must(http.NewRequestWithContext(o.t.Context(), method, o.address+path, strings.NewReader(text)))
	r.Header = http.Header{"Content-Type": {kind}, "Authorization": {"Bearer " + o.token}}
	return o.keep(request, testkit.Must((&http.Transport{Proxy: loopback.Proxy(nil), DisableKeepAlives: true, ResponseHeaderTimeout: waitTimeout}).RoundTrip(r))) //nolint:bodyclose // keep closes it
}

func (o *tour) keep(where string, response *http.Response) (int, string) {
	o.t.Helper()
	defer response.Body.Close()
	text := string(testkit.Must(io.ReadAll(response.Body)))
	kind, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
	if text != "" {
		o.shown = append(o.shown, output{strings.Replace(kind, "problem+", "", 1), where, text})
	}
	if response.StatusCode == http.StatusInternalServerError {
		o.t.Errorf("%s is an internal error:\n%s", where, regexp.MustCompile(`.*ERROR.*`).FindAllString(o.stderr.String(), 3))
	}
	return response.StatusCode, text
}

// must is ask for a request whose status matters.
func (o *tour) must(status int, request string, body any) string {
	o.t.Helper()
	got, text := o.ask(request, body)
	if got != status {
		o.t.Fatalf("%s: status %d, want %d: %.2000s", request, got, status, text)
	}
	return text
}

// client runs a command to its end, and keeps all that it printed.
func (o *tour) client(words string, args ...string) {
	env := remoteAt(o.address, o.token)
	maps.Copy(env, o.env)
	r := env.do(words, args...).start(o.t)
	<-r.ended
	o.shown = append(o.shown, output{"terminal", "slipway " + words, fmt.Sprintln(&r.stdout, &r.stderr, r.err)})
}

// requestUpgrades asks for the next minor of each idle cluster, whether or not it can have one.
func (o *tour) requestUpgrades() {
	for _, c := range o.clusters() {
		version := "v1.34.1"
		if v, err := fleet.ParseVersion(c.Version); err == nil {
			version = fleet.Version{Major: 1, Minor: v.Minor + 1}.String()
		}
		if c.UpgradeID == "" {
			o.ask("POST /clusters/"+c.ID+"/upgrades", url.Values{"version": {version}})
		}
	}
}

func (o *tour) readAll() {
	o.readPages()
	o.readJSON()
	o.readCommands()
	for _, id := range o.ids(api.Prefix + "/rollouts") {
		o.must(http.StatusOK, "GET "+api.Prefix+"/rollouts/"+id+"/report?format=csv", nil)
	}
	for _, path := range []string{"/metrics", "/audit/export?format=csv", "/audit/export?format=jsonl", "/search?q=prod", "/search/suggestions?q=prod", "/readiness/export?format=csv"} {
		o.must(http.StatusOK, "GET "+path, nil)
	}
}

var localLink = regexp.MustCompile(`href="(/[^"?#]*)`)

func (o *tour) readPages() {
	seen := map[string]bool{"/": true}
	for queue := []string{"/"}; len(queue) > 0; queue = queue[1:] {
		_, page := o.ask("GET "+queue[0], nil)
		o.readSocket(queue[0])
		for _, link := range localLink.FindAllStringSubmatch(page, -1) {
			if path := html.UnescapeString(link[1]); !seen[path] && !strings.HasPrefix(path, "/static/") {
				seen[path], queue = true, append(queue, path)
			}
		}
	}
}

func (o *tour) readSocket(page string) {
	address := "ws" + strings.TrimPrefix(o.address, "http") + "/ws?page=" + url.QueryEscape(page)
	conn, response, err := (&websocket.Dialer{Proxy: loopback.Proxy(nil)}).DialContext(o.t.Context(), address, http.Header{"Authorization": {"Bearer " + o.token}})
	if err != nil { // the page is not one that keeps itself current
		o.keep("the socket of "+page, response)
		return
	}
	defer conn.Close()
	testkit.Check(conn.SetReadDeadline(time.Now().Add(waitTimeout)))
	_, frame, err := conn.ReadMessage()
	testkit.Check(err)
	o.shown = append(o.shown, output{"socket", page, string(frame)})
}

// operations returns the methods of each path of the API.
func (o *tour) operations() map[string]map[string]json.RawMessage {
	var document struct {
		Paths map[string]map[string]json.RawMessage
	}
	testkit.Check(json.Unmarshal([]byte(o.call(http.StatusOK, "GET "+api.Prefix+"/openapi.json", "", nil)), &document))
	return document.Paths
}

// ids lists a collection, such as /api/v1/clusters.
func (o *tour) ids(collection string) (ids []string) {
	var page api.List[struct{ ID string }]
	testkit.Check(json.Unmarshal([]byte(o.call(http.StatusOK, "GET "+collection+"?limit=500", o.token, nil)), &page))
	for _, item := range page.Items {
		ids = append(ids, item.ID)
	}
	return ids
}

func (o *tour) readJSON() {
	for path, methods := range o.operations() {
		switch collection, rest, hasID := strings.Cut(path, "/{id}"); {
		case methods["get"] == nil:
		case !hasID:
			o.must(http.StatusOK, "GET "+path+"?limit=500", nil)
		default:
			for _, id := range o.ids(collection) {
				o.ask("GET "+collection+"/"+url.PathEscape(id)+rest, nil)
			}
		}
	}
}

func (o *tour) readCommands() {
	for _, flags := range []string{"", "-o json", "--by-cause --by-label team", "--format markdown"} {
		o.client("readiness " + flags)
	}
	for _, noun := range rootCommand(process{}).Commands() {
		for _, verb := range noun.Commands() {
			switch words := noun.Name() + " " + verb.Name(); verb.Name() {
			case "list":
				o.client(words)
				o.client(words, "-o", "json")
			case "show", "report", "addons":
				for _, id := range o.ids(api.Prefix + "/" + noun.Name() + "s") {
					o.client(words, id)
				}
			}
		}
	}
}

// rewriting changes each write of a reply, which in the sandbox is a whole answer or one event of a watch.
type rewriting struct {
	http.ResponseWriter
	change func(string) string
}

func (w rewriting) Write(p []byte) (int, error) {
	_, err := io.WriteString(w.ResponseWriter, w.change(string(p)))
	return len(p), err
}

func (w rewriting) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// refuseWith answers with an error in the form that the caller expects.
func refuseWith(w http.ResponseWriter, r sandbox.Request, code, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusBadRequest)
	inXML := "<Error><Code>" + html.EscapeString(forXML(code)) + "</Code><Message>" + html.EscapeString(forXML(message)) + "</Message></Error>"
	switch service, _, _ := strings.Cut(r.Name, ":"); {
	case r.TLS != nil:
		_ = json.NewEncoder(w).Encode(map[string]any{"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": http.StatusBadRequest, "reason": code, "message": message})
	case service == "ec2":
		fmt.Fprint(w, "<Response><Errors>"+inXML+"</Errors></Response>")
	case service == "sts":
		fmt.Fprint(w, "<ErrorResponse>"+inXML+"</ErrorResponse>")
	default:
		_ = json.NewEncoder(w).Encode(map[string]string{"__type": code, "message": message})
	}
}

// forXML drops what XML cannot carry.
var forXML = strings.NewReplacer("\x00", "", "\x1b", "").Replace
