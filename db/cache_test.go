package db

import (
	"fmt"
	"slices"
	"testing"
)

func TestACacheIsBounded(t *testing.T) {
	var c cache[int]
	var sizes []int
	for i := range 30 {
		c.put(fmt.Sprint(i), i, maxCacheBytes/10)
		sizes = append(sizes, len(c.entries))
	}
	expect(t, "the most entries", slices.Max(sizes), 9)
	expect(t, "the last entry", c.get("29"), 29)
}
