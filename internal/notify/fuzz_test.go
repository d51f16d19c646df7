package notify

import (
	"net"
	"net/http"
	"strings"
	"testing"

	"slipway/internal/testkit"
)

func FuzzAReceiverIsReachedInClearOnlyOnLoopback(f *testing.F) {
	for _, seed := range []string{"https://example.com/hook", " HTTP://LocalHost:80/", "http://127.0.0.1@example.com", "http://[::1]:0", "http://localho\u017ft"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		parsed, err := ParseURL(typed)
		if err != nil {
			return
		}
		to := testkit.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, *parsed.text, nil)).URL // it is never sent
		host, _, _ := strings.Cut(strings.ToLower(to.Hostname()), "%")
		if to.Scheme != "https" && host != "localhost" && !net.ParseIP(host).IsLoopback() {
			t.Errorf("%q is let through", typed)
		}
	})
}

func FuzzNoTextMentionsOrLinksInAChat(f *testing.F) {
	for _, seed := range []string{"<!channel>", "@here\n[a](https://example.com)", "www.example.com", ".www.1", "&#64;all", "http:://a", "a:\x00/b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got := inert(text)
		if got != "" && !testkit.IsOneLine(got) || strings.ContainsAny(got, "<>@[]&`") || strings.Contains(got, "://") || strings.Contains(got, "www.") {
			t.Errorf("got %q", got)
		}
	})
}
