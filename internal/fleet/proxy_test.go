package fleet_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func TestAProxyURLIsReadAsPeopleTypeIt(t *testing.T) {
	for typed, want := range map[string]string{
		" ": "", " None ": "none",
		"proxy.internal:3128":            "http://proxy.internal:3128",
		" HTTPS://Proxy.Internal/\r\n":   "https://proxy.internal",
		"socks5h://[FD00::1]:1080":       "socks5://[fd00::1]:1080",
		"Ada:P@ss%2Fword@10.0.0.1:3128/": "http://Ada:P%40ss%2Fword@10.0.0.1:3128",
	} {
		testkit.WantEqual(t, string(testkit.Must(fleet.ParseProxyURL(typed))), want)
	}
}

func TestABadProxyURLIsNamedAndNeverQuoted(t *testing.T) {
	for typed, cause := range map[string]string{
		"ftp://ada:hunter2@proxy":        "must start with",
		"proxy:3128:ada:hunter2":         "a host and a port",
		"http://ada:1/hunter2@proxy":     "percent-encoded",
		"http://ada:hunter2#@proxy":      "percent-encoded",
		"http://proxy/?password=hunter2": "no path",
		"http://ada:hunter2@":            "a host and a port",
		"http://ada:hunter2@proxy:0":     "from 1 to 65535",
		"http://ada:hunter2@proxy:65536": "from 1 to 65535",
		"http://a:1,http://hunter2:1":    "a host and a port",
	} {
		_, err := fleet.ParseProxyURL(typed)
		if !testkit.Refused(t, err) || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", typed, err, cause)
		}
	}
}

func TestAProxyURLPrintsWithoutItsUserAndPassword(t *testing.T) {
	access := fleet.Access{Proxy: "http://ada:hunter2@proxy:3128"}
	for _, text := range []string{fmt.Sprintf("%+v", access), string(testkit.Must(json.Marshal(access)))} {
		if !strings.Contains(text, "http://proxy:3128") {
			t.Errorf("it prints as %s", text)
		}
	}
}
