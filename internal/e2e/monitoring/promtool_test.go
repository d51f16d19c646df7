//go:build e2e

package monitoring

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"slipway/internal/e2e/binary"
	"slipway/internal/e2e/rig"
	"slipway/internal/testkit"
)

const (
	waitTimeout = 2 * time.Minute
	rules       = "../../../docs/alerts.yaml"
	ruleTests   = "testdata/alerts_test.yaml"
)

func promtool(t *testing.T, stdin string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), rig.Program(t, "promtool"), args...)
	cmd.Stdin = strings.NewReader(stdin)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", strings.Join(args, " "), err, out)
	}
}

func TestPromtoolAcceptsTheMetricsOfTheDemo(t *testing.T) {
	testkit.Check(binary.Build(t.TempDir()))
	demo := binary.Demo(t, "--tick", "50ms")
	request := testkit.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, demo.URL+"/metrics", nil))
	request.Header.Set("Authorization", "Bearer "+demo.Admin().Token)
	var scrape string
	if !testkit.Eventually(waitTimeout, func() bool {
		response, err := http.DefaultClient.Do(request)
		testkit.Check(err)
		defer response.Body.Close()
		scrape = string(testkit.Must(io.ReadAll(response.Body)))
		return regexp.MustCompile(`(?m)^slipway_phase_duration_seconds_count\S+ [1-9]`).MatchString(scrape)
	}) {
		t.Fatalf("no upgrade has ended in:\n%s", scrape)
	}
	promtool(t, scrape, "check", "metrics")
}

func TestEachExampleRuleIsValidAndFiresWhenItShould(t *testing.T) {
	t.Parallel()
	promtool(t, "", "check", "rules", "--lint-fatal", rules)
	promtool(t, "", "test", "rules", ruleTests)
	tested := string(testkit.Must(os.ReadFile(ruleTests)))
	for _, alert := range regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(string(testkit.Must(os.ReadFile(rules))), -1) {
		if !strings.Contains(tested, "alertname: "+alert[1]+"\n") {
			t.Errorf("%s has no test of %s", ruleTests, alert[1])
		}
	}
}
