//go:build e2e

// Package bench measures the slipway binary against its targets of speed, and prints a table.
// "make bench" runs it, and docs/performance.md gives the method.
package bench

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"text/tabwriter"
	"time"
)

var (
	slipwayPath = flag.String("slipway", "../../../slipway", "the binary to measure")
	smallSize   = flag.Int("small", 200, "clusters in the small fleet, and on the real API server")
	largeSize   = flag.Int("large", 2000, "clusters in the large fleet")
	hugeSize    = flag.Int("huge", 10000, "clusters in the largest fleet whose memory is measured")
	nodeCount   = flag.Int("nodes", 20, "Nodes in each simulated cluster")
	upgrading   = flag.Int("upgrades", 50, "upgrades that run while memory is measured")
	rollCount   = flag.Int("rolls", 3, "real control plane rolls")
	socketCount = flag.Int("sockets", 1000, "sockets that one change is sent to")
	viewCount   = flag.Int("views", 10, "distinct views among those sockets")
	churnLength = flag.Duration("churn", 10*time.Minute, "the length of the run with churn")
)

// row is a line of the table.
type row struct {
	work, measured, baseline, target string
	held                             bool
}

var table []row

func record(r row) { table = append(table, r) }

func TestMain(m *testing.M) {
	if os.Getenv(bareVariable) != "" {
		fmt.Fprintln(os.Stderr, serveBare())
		os.Exit(1)
	}
	m.Run()
	if len(table) == 0 {
		return
	}
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "\nWORK\tMEASURED\tBASELINE\tTARGET\tRESULT")
	for _, r := range table {
		result := "MISSED"
		if r.held {
			result = "held"
		}
		fmt.Fprintf(out, "%s\t%s\t%s\t%s\t%s\n", r.work, r.measured, r.baseline, r.target, result)
	}
	_ = out.Flush() // there is nowhere else to say it
}

// samples are repeated measurements of one thing.
type samples[T cmp.Ordered] []T

type timings = samples[time.Duration]

func (s samples[T]) percentile(p int) T { return slices.Sorted(slices.Values(s))[len(s)*p/100] }
func (s samples[T]) median() T          { return s.percentile(50) }

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

func ms(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }

func ratio[T time.Duration | float64](a, b T) float64 { return float64(a) / float64(b) }

// await polls slowly, since it shares the machine with what is measured. No timing ends with it.
func await(b *testing.B, what string, done func() bool) {
	b.Helper()
	for poll, began := time.Tick(250*time.Millisecond), time.Now(); !done(); <-poll {
		if time.Since(began) > 10*time.Minute {
			b.Fatalf("gave up waiting for %s", what)
		}
	}
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
