//go:build e2e

package bench

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"slipway/handlers/api"
	"slipway/internal/loopback"
)

// install is a data directory with an admin. Each benchmark starts a server of its own on it.
type install struct {
	env            []string
	dataDir, token string
}

// newInstall leads every call to AWS to an address on loopback.
func newInstall(b *testing.B, awsURL, config string) install {
	dir := b.TempDir()
	must(b, os.WriteFile(filepath.Join(dir, "config.yaml"), []byte(config), 0o600))
	in := install{dataDir: filepath.Join(dir, "data"), env: []string{
		"SLIPWAY_CONFIG=" + filepath.Join(dir, "config.yaml"),
		"AWS_EC2_METADATA_DISABLED=true", "AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummy",
		"AWS_ENDPOINT_URL=" + awsURL, "AWS_ENDPOINT_URL_STS=" + awsURL, loopback.Variable + "=1",
	}}
	add := in.command(b, "user", "add", "ada", "--role", "admin", "--password-stdin")
	add.Stdin = strings.NewReader("correct horse battery")
	output(b, add)
	in.token = in.newToken(b)
	return in
}

func (in install) command(b *testing.B, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(b.Context(), *slipwayPath, args...)
	cmd.Env = append([]string{"SLIPWAY_DATA_DIR=" + in.dataDir}, in.env...)
	return cmd
}

func (in install) newToken(b *testing.B) string {
	return strings.TrimSpace(output(b, in.command(b, "token", "create", "--user", "ada")))
}

func output(b *testing.B, cmd *exec.Cmd) string {
	b.Helper()
	var problems bytes.Buffer
	cmd.Stderr = &problems
	out, err := cmd.Output()
	if err != nil {
		b.Fatalf("%s: %v\n%s", cmd, err, &problems)
	}
	return string(out)
}

// server is a process that serves HTTP until its benchmark ends.
type server struct {
	b          *testing.B
	cmd        *exec.Cmd
	url, token string
	logPath    string
}

func (in install) serve(b *testing.B, flags ...string) server {
	s := start(b, in.command(b, append([]string{"serve", "--listen=127.0.0.1:0"}, flags...)...))
	s.token = in.token
	return s
}

// serveAtRest returns a server that has checked every cluster, and will do nothing more unasked.
func (in install) serveAtRest(b *testing.B, flags ...string) server {
	s := in.serve(b, append(flags, "--check-interval=24h")...)
	s.awaitRest()
	return s
}

// start runs a command whose first line names its address.
func start(b *testing.B, cmd *exec.Cmd) server {
	log, err := os.Create(filepath.Join(b.TempDir(), "log"))
	must(b, err)
	defer log.Close()
	cmd.Stderr = log
	out, err := cmd.StdoutPipe()
	must(b, err)
	must(b, cmd.Start())
	s := server{b: b, cmd: cmd, logPath: log.Name()}
	b.Cleanup(s.stop)

	line, err := bufio.NewReader(out).ReadString('\n')
	if s.url = regexp.MustCompile(`http://[\d.:]+`).FindString(line); s.url == "" {
		b.Fatalf("%s did not start: %v\n%s", cmd, err, s.log())
	}
	return s
}

func (s server) stop() {
	_ = s.cmd.Process.Kill() // it may be dead already
	_ = s.cmd.Wait()
}

func (s server) log() string {
	text, err := os.ReadFile(s.logPath)
	must(s.b, err)
	return string(text)
}

// send returns the whole answer, which must be a success.
func (s server) send(method, path string, body []byte) []byte {
	s.b.Helper()
	request, err := http.NewRequestWithContext(s.b.Context(), method, s.url+path, bytes.NewReader(body))
	must(s.b, err)
	request.Header = http.Header{"Authorization": {"Bearer " + s.token}, "Content-Type": {"application/json"}}
	response, err := http.DefaultTransport.RoundTrip(request) // a redirect is no page
	must(s.b, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	must(s.b, err)
	if response.StatusCode/100 != 2 {
		s.b.Fatalf("%s %s: %s: %s", method, path, response.Status, answer)
	}
	return answer
}

func (s server) view(path string) []byte { return s.send(http.MethodGet, path, nil) }

func get[Out any](s server, path string) (out Out) {
	s.b.Helper()
	must(s.b, json.Unmarshal(s.view(api.Prefix+path), &out))
	return out
}

func post[Out, In any](s server, path string, in In) (out Out) {
	s.b.Helper()
	body, err := json.Marshal(in)
	must(s.b, err)
	must(s.b, json.Unmarshal(s.send(http.MethodPost, api.Prefix+path, body), &out))
	return out
}

// clusters returns every cluster that a query matches, by name.
func (s server) clusters(query string) (all []api.Cluster) {
	for cursor := ""; ; {
		page := get[api.List[api.Cluster]](s, "/clusters?limit=500&"+query+"&cursor="+cursor)
		if all, cursor = append(all, page.Items...), page.Next; cursor == "" {
			return all
		}
	}
}

func (s server) count(list string) int { return get[api.List[struct{}]](s, list).Total }

func (s server) importCluster(name string, credentials api.Credentials) {
	post[api.Cluster](s, "/clusters", api.ImportRequest{Name: name, ImportOptions: api.ImportOptions{Credentials: credentials}})
}

func (s server) refresh(c api.Cluster) {
	s.send(http.MethodPost, api.Prefix+"/clusters/"+c.ID+"/refresh", nil)
}

// recheck returns once a new check of a cluster is committed. That empties SQLite's caches, as every commit does in a live fleet.
func (s server) recheck(c api.Cluster) {
	checked := func() time.Time { return get[api.Cluster](s, "/clusters/"+c.ID).CheckedAt }
	before := checked()
	s.refresh(c)
	for poll := time.Tick(5 * time.Millisecond); !checked().After(before); {
		<-poll
	}
}

func (s server) startUpgrade(c api.Cluster, version string) api.Upgrade {
	u := post[api.Upgrade](s, "/clusters/"+c.ID+"/upgrades", api.UpgradeRequest{Version: version})
	return post[api.Upgrade](s, "/upgrades/"+u.ID+"/approve", api.Decision{PlanHash: u.PlanHash, Reason: "a benchmark"})
}

// Names in /metrics.
const (
	outsideCalls = "slipway_outside_call_duration_seconds_count"
	queueDepth   = "slipway_queue_depth"
	cpuSeconds   = "process_cpu_seconds_total"
)

// metrics returns one scrape, with each metric summed over its labels.
func (s server) metrics() map[string]float64 {
	sums := map[string]float64{}
	for _, match := range regexp.MustCompile(`(?m)^(\w+)\b.* (\S+)$`).FindAllStringSubmatch(string(s.view("/metrics")), -1) {
		value, err := strconv.ParseFloat(match[2], 64)
		must(s.b, err)
		sums[match[1]] += value
	}
	return sums
}

// awaitRest waits for a second in which the server has no job, makes no call, and all but idles.
func (s server) awaitRest() {
	await(s.b, "the server to rest", func() bool {
		before := s.metrics()
		time.Sleep(time.Second)
		after := s.metrics()
		return after[queueDepth] == 0 && after[outsideCalls] == before[outsideCalls] && after[cpuSeconds]-before[cpuSeconds] < 0.05
	})
}
