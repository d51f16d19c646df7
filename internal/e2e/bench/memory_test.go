//go:build e2e

package bench

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"
)

// BenchmarkHugeFleet needs 10 GiB for its sandbox, and half an hour on two cores.
func BenchmarkHugeFleet(b *testing.B) {
	measureMemory(b, newFleet(b, *smallSize, (*fleet).deployAddons), newFleet(b, *hugeSize, (*fleet).deployAddons), 1024)
}

func measureMemory(b *testing.B, smallFleet, largeFleet *fleet, targetMiB float64) {
	small, large := peakMiB(b, smallFleet), peakMiB(b, largeFleet)
	record(row{
		work:     fmt.Sprintf("Memory at %d x %d Nodes, %d upgrades", len(largeFleet.clusters), *nodeCount, *upgrading),
		measured: fmt.Sprintf("%.0f MiB", large),
		baseline: fmt.Sprintf("%.0f MiB at %d", small, *smallSize),
		target:   fmt.Sprintf("at most %.0f MiB", targetMiB), held: large <= targetMiB,
	})
}

// peakMiB starts a server with its defaults, runs upgrades while every cluster is checked once more, and returns the most that was ever resident.
func peakMiB(b *testing.B, f *fleet) float64 {
	began := time.Now()
	s := f.serve(b)
	awaitPass := func(since time.Time) {
		await(b, "a check of every cluster", func() bool {
			time.Sleep(time.Second)
			return s.metrics()["slipway_oldest_check_age_seconds"] < time.Since(since).Seconds()-1
		})
	}
	awaitPass(began)
	// A machine's step takes a tenth of a pass or more, so that the upgrades outlast their requests and the next pass.
	for _, c := range f.clusters[:*upgrading] {
		c.SetTick(max(time.Minute/time.Duration(*nodeCount), time.Since(began)/10))
	}
	for _, c := range s.clusters("kind=capi")[:*upgrading] {
		s.startUpgrade(c, nextVersion)
	}
	awaitPass(time.Now())
	if running := s.count("/upgrades?state=running"); running != *upgrading {
		b.Fatalf("%d upgrades are running, want %d", running, *upgrading)
	}

	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid))
	must(b, err)
	kiB, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)[1]), 64)
	must(b, err)

	s.stop()
	for _, c := range f.clusters[:*upgrading] {
		c.Freeze(true)
	}
	return kiB / 1024
}
