//go:build e2e

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// auditViews has each filter and sort, and common, rare and absent words. Some combine two common things that never meet.
var auditViews = []string{
	"", "kind=upgrade", "kind=config", "action=upgrade.approve,rollout.approve", "actor=person.07@example.com", "actor=zo%C3%AB", "actor=nobody",
	"cluster=former00000000000000000007", "clusterName=archive-staging-0007", "selector=env%3Dprod", "selector=team%3Dteam-3",
	"since=2023-03-01&until=2023-03-31", "since=2022-01-01", "until=2021-01-02",
	"sort=time", "sort=actor", "sort=-actor", "sort=action", "sort=-action", "sort=cluster", "sort=-cluster",
	"q=e", "q=approved", "q=prod-0003", "q=%C3%BCberschwemmung", "q=absent", "q=8a083b9332d1", "q=env%3Dprod", "q=approved+signed", "q=writing+gpu+v1.21",
	"kind=user&selector=env%3Dprod", "kind=upgrade&sort=cluster", "q=timeout&sort=-actor", "q=plan&action=upgrade.approve&actor=person.07@example.com&since=2021-06-01&sort=cluster",
}

// asLimited returns the server as a new viewer of the clusters that match.
func (in install) asLimited(s server, selector string) server {
	const name = "lim"
	add := in.command(s.b, "user", "add", name, "--role", "viewer", "--selector", selector, "--password-stdin")
	add.Stdin = strings.NewReader("correct horse battery")
	output(s.b, add)
	s.token = strings.TrimSpace(output(s.b, in.command(s.b, "token", "create", "--user", name)))
	return s
}

// onCPU returns how long the server's threads have run. Unlike its metrics, that is exact, and reading it costs the server nothing.
func (s server) onCPU() (sum time.Duration) {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", s.cmd.Process.Pid))
	must(s.b, err)
	for _, thread := range threads {
		text, err := os.ReadFile(thread)
		must(s.b, err)
		nanoseconds, err := strconv.ParseInt(strings.Fields(string(text))[0], 10, 64)
		must(s.b, err)
		sum += time.Duration(nanoseconds)
	}
	return sum
}

// cpuOfView returns the mean CPU time of a page, garbage collection included.
func (s server) cpuOfView(page string) time.Duration {
	before, views := s.onCPU(), time.Duration(0)
	for ; views < 25 && s.onCPU()-before < 250*time.Millisecond; views++ {
		s.view(page)
	}
	return (s.onCPU() - before) / views
}

// growth is one page's cost at two sizes.
type growth struct {
	page         string
	small, large time.Duration
}

func (g growth) factor() float64 { return ratio(g.large, g.small) }

// recordWorst logs every case, and records the one that grew most.
func recordWorst(b *testing.B, work, baseline string, most float64, cases []growth) {
	worst, held := cases[0], 0
	for _, g := range cases {
		fmt.Printf("%s: %9s %9s %6.2fx  %s\n", b.Name(), ms(g.small), ms(g.large), g.factor(), g.page) // b.Log keeps only ten lines
		if g.factor() > worst.factor() {
			worst = g
		}
		if g.factor() <= most {
			held++
		}
	}
	record(row{
		work:     fmt.Sprintf("%s: the worst, %.40s", work, worst.page),
		measured: fmt.Sprintf("%s, %.2fx; %d of %d held", ms(worst.large), worst.factor(), held, len(cases)),
		baseline: ms(worst.small) + " " + baseline,
		target:   fmt.Sprintf("at most %gx", most), held: held == len(cases),
	})
}

func measureAudit(b *testing.B, short, long history) {
	shortAdmin, longAdmin := short.serveAtRest(b), long.serveAtRest(b)
	measure := func(who string, onShort, onLong server) {
		var cases []growth
		for _, query := range auditViews {
			page := "/audit?" + query
			cases = append(cases, growth{page, onShort.cpuOfView(page), onLong.cpuOfView(page)})
		}
		recordWorst(b, fmt.Sprintf("CPU of an audit view at %d rows, %s", long.rows, who), fmt.Sprintf("at %d", short.rows), 3, cases)
		for _, page := range []string{
			"/", "/upgrades", "/upgrades?sort=cluster", "/upgrades?q=absent", "/rollouts", "/rollouts?q=absent", "/search?q=prod", "/audit/export?actor=zo%C3%AB",
		} {
			fmt.Printf("%s: %9s %9s  %s, %s\n", b.Name(), ms(onShort.cpuOfView(page)), ms(onLong.cpuOfView(page)), page, who)
		}
	}
	measure("as admin", shortAdmin, longAdmin)
	measure("in a limited role", short.asLimited(shortAdmin, "env=prod"), long.asLimited(longAdmin, "env=prod"))
	fmt.Printf("%s: %9s %9s  /metrics\n", b.Name(), ms(shortAdmin.cpuOfView("/metrics")), ms(longAdmin.cpuOfView("/metrics")))
	b.Logf("a whole export takes %s of CPU", ms(longAdmin.cpuOfView("/audit/export")))

	backup := filepath.Join(b.TempDir(), "backup.db")
	took := timed(func() { output(b, long.command(b, "backup", backup)) })
	info, err := os.Stat(backup)
	must(b, err)
	b.Logf("a backup takes %s, and has %d MB", ms(took), info.Size()/1e6)
}
