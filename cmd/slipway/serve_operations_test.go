package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8s.io/client-go/util/cert"

	"slipway/internal/loopback"
	"slipway/internal/testkit"
)

func TestMetricsTakeATokenExceptOnTheirOwnPortAndHoldAllThatTheDocsName(t *testing.T) {
	t.Parallel()
	dir, token := withAdmin(t)
	s := serveIn(dir, "--metrics-listen", "127.0.0.1:0").serves(t)
	importLab(t, s, token)
	s.call(http.StatusUnauthorized, "GET /metrics", "", nil)
	s.call(http.StatusOK, "GET /metrics", token, nil)

	open := serving{s.running, regexp.MustCompile(`url=(\S+)/metrics`).FindStringSubmatch(s.stderr.String())[1]}
	open.call(http.StatusNotFound, "GET /api/v1/clusters", token, nil)
	scrape := open.call(http.StatusOK, "GET /metrics", "", nil)
	for _, want := range []string{
		`slipway_clusters{kind="external",state="stable"} 1`, `slipway_clusters_by_version{version="v1.33"} 1`,
		`slipway_outside_call_duration_seconds_count{outcome="ok",target="kubernetes"} [1-9]`,
	} {
		if !regexp.MustCompile(want).MatchString(scrape) {
			t.Errorf("no %s in:\n%s", want, scrape)
		}
	}

	names := regexp.MustCompile(`slipway_\w+`)
	manual := string(testkit.Must(os.ReadFile("../../docs/reference/monitoring.md")))
	for _, name := range names.FindAllString(manual+string(testkit.Must(os.ReadFile("../../docs/alerts.yaml"))), -1) {
		if !regexp.MustCompile(`(?m)^(# TYPE )?` + name + `\b`).MatchString(scrape) {
			t.Errorf("the docs name %s, which is not exported", name)
		}
	}
	for _, match := range regexp.MustCompile(`# TYPE (slipway_\w+)`).FindAllStringSubmatch(scrape, -1) {
		if !strings.Contains(manual, "`"+match[1]+"`") {
			t.Errorf("the manual lacks %s", match[1])
		}
	}
	serveIn(t.TempDir(), "--metrics-listen", strings.TrimPrefix(open.address, "http://")).fails(t, "already in use: choose another address with --metrics-listen")
}

func TestAJSONLogHasOneObjectALineWithTheRequestsID(t *testing.T) {
	t.Parallel()
	s := serveIn(t.TempDir(), "--log-format", "json", "--log-level", "debug").serves(t)
	s.stop()
	found := false
	for text := range strings.Lines(s.stderr.String()) {
		var line struct{ Path, RequestID string }
		testkit.Check(json.Unmarshal([]byte(text), &line))
		found = found || line.Path == "/healthz" && line.RequestID != ""
	}
	if !found {
		t.Errorf("no request with an ID in:\n%s", &s.stderr)
	}
}

func TestTheExternalURLsFlagWinsAndStartsTheSetupLink(t *testing.T) {
	t.Parallel()
	serveIn(t.TempDir(), "--external-url", "https://flag.example/", "--config", configFile(t, "externalUrl: https://file.example")).
		serves(t).printed(`Create the first admin at https://flag\.example/setup\?token=(\w+)`)
}

func TestServeNamesAFrontThatCannotWork(t *testing.T) {
	t.Parallel()
	for cause, flags := range map[string][]string{
		"--log-format must be text or json": {"--log-format", "xml"},
		"--external-url: it has a path":     {"--external-url", "https://example.com/slipway"},
		`"nginx" is not an address`:         {"--trusted-proxies", "10.0.0.1, ::1,nginx"},
		"would let anyone dodge":            {"--trusted-proxies", "0.0.0.0/0"},
		"give both":                         {"--tls-cert", "tls.crt"},
		"cannot be read: no such file":      {"--tls-cert", "tls.crt", "--tls-key", "tls.key"},
	} {
		serveIn(t.TempDir(), flags...).fails(t, cause)
	}
}

func TestTLSPicksUpARenewedPairAndOutlastsHalfOfOne(t *testing.T) {
	t.Parallel()
	certFile, keyFile := filepath.Join(t.TempDir(), "tls.crt"), filepath.Join(t.TempDir(), "tls.key")
	write := func(file string, text []byte) { testkit.Check(os.WriteFile(file, text, 0o600)) }
	oldCert, oldKey, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	testkit.Check(err)
	newCert, newKey, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	testkit.Check(err)
	write(certFile, oldCert)
	write(keyFile, oldKey)
	s := serveIn(t.TempDir(), "--tls-cert", certFile, "--tls-key", keyFile).start(t)
	address := s.printed(`Slipway is at (https://\S+)`)
	wantServed := func(chain []byte) {
		t.Helper()
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(chain)
		client := http.Client{Timeout: waitTimeout, Transport: &http.Transport{Proxy: loopback.Proxy(nil), DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots}}}
		response, err := client.Get(address + "/healthz")
		if err != nil {
			t.Fatal(err)
		}
		testkit.Check(response.Body.Close())
	}
	wantServed(oldCert)
	write(certFile, newCert)
	wantServed(oldCert)
	wantServed(oldCert)
	write(keyFile, newKey)
	wantServed(newCert)
	if log := s.stderr.String(); strings.Count(log, "the old certificate stays") != 1 {
		t.Errorf("want one warning in:\n%s", log)
	}
}
