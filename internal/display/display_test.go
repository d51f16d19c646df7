package display_test

import (
	"strings"
	"testing"
	"time"

	"slipway/internal/display"
	"slipway/internal/testkit"
)

func TestQuotedTextIsOneShortPrintableLine(t *testing.T) {
	for text, want := range map[string]string{
		"  drain:\r\n\t* pod a ": "drain: * pod a",
		"a\x1b[31m\x00b\u202ec":  "a [31m b c",
		"bad \xff byte":          "bad \ufffd byte",
		strings.Repeat("é", 300): strings.Repeat("é", 300),
		strings.Repeat("é", 301): strings.Repeat("é", 300) + "…",
	} {
		testkit.WantEqual(t, display.Sanitize(text), want)
	}
}

func TestAListIsSortedAndCapped(t *testing.T) {
	for names, want := range map[string]string{
		"":          "",
		"a":         "a",
		"b a":       "a and b",
		"d c b a":   "a, b, c and d",
		"e d c b a": "a, b, c and 2 more",
	} {
		list := strings.Fields(names)
		testkit.WantEqual(t, display.ListNames(list), want)
		testkit.WantEqual(t, strings.Join(list, " "), names)
	}
}

func TestOnlyOneOfAThingIsSingular(t *testing.T) {
	for n, want := range []string{"0 pods", "1 pod", "2 pods"} {
		testkit.WantEqual(t, display.Count(n, "pod"), want)
	}
}

func TestASpanIsAsCoarseAsSpeech(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Hour:                 "0 s",
		time.Minute - 1:            "59 s",
		time.Minute:                "1 min",
		time.Hour:                  "1 h 0 min",
		48*time.Hour - time.Second: "47 h 59 min",
		48 * time.Hour:             "2 days",
	} {
		testkit.WantEqual(t, display.Duration(d), want)
	}
}

func TestOnlyAPlainWebAddressIsLinkedTo(t *testing.T) {
	for _, address := range []string{"https://example.com/a/b.c/-/merge_requests/7", "http://127.0.0.1:3000/a/b/pulls/1", "http://[::1]:80/a"} {
		if got := display.Link(address); got != address {
			t.Errorf("%q becomes %q", address, got)
		}
	}
	for _, address := range []string{
		"javascript:alert(1)", "mailto:a@example.com", "//example.com", "/a", "https://ada:hush@example.com/a", "https://example.com/a?token=hush",
		"https://example.com/a|b><!channel", "https://example.com/a) @here", "https://example.com/a\n", "x\nhttps://example.com/a",
	} {
		if got := display.Link(address); got != "" {
			t.Errorf("%q becomes %q", address, got)
		}
	}
}
