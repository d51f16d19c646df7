package main

import "testing"

func TestTheHeapGrowsByAFixedAmountWithinBounds(t *testing.T) {
	for liveMiB, want := range map[uint64]int{0: 200, 20: 100, 40: 50, 500: 25} {
		if got := gcPercent(liveMiB << 20); got != want {
			t.Errorf("with %d MiB live, GOGC is %d, want %d", liveMiB, got, want)
		}
	}
}
