package fleet_test

import (
	"regexp"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"slipway/internal/account"
	"slipway/internal/eks/ekstypes"
	"slipway/internal/fleet"
	"slipway/internal/input"
	"slipway/internal/selector"
	"slipway/internal/testkit"
	"slipway/internal/vpc"
)

func FuzzAVersionReadsBackAsItIsWritten(f *testing.F) {
	for _, seed := range []string{"v1.34.1", " 1.34 ", "V01.2.3-eks-1-28-40", "1.33.5+k3s1", "1.2.3-a", "v1.34.99999", "v1.\x00.1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		v, anyPatch, err := fleet.ParseTarget(typed)
		if testkit.Refused(t, err) {
			return
		}
		testkit.WantEqual(t, testkit.Must(fleet.ParseVersion(v.String())), v)
		if _, err := fleet.ParseVersion(typed); (err != nil) != anyPatch {
			t.Errorf("it is a minor alone: %t, but as a full version it gives %v", anyPatch, err)
		}
	})
}

func FuzzNoHopCanBeUndone(f *testing.F) {
	f.Add("v1.33.5", "v1.34.1")
	f.Add("v1.33.5-rc.2", "v1.33.5-rc.10")
	f.Add("v1.33.5-eks-1", "v2.33.5")
	f.Fuzz(func(t *testing.T, a, b string) {
		from, errA := fleet.ParseVersion(a)
		to, errB := fleet.ParseVersion(b)
		if errA != nil || errB != nil || testkit.Refused(t, fleet.CheckHop("prod", from, to)) {
			return
		}
		if step := to.Minor - from.Minor; to.Major != from.Major || step < 0 || step > 1 || step == 0 && to.Patch < from.Patch {
			t.Errorf("%s may go to %s", from, to)
		}
		if same := from.Compare(to) == 0 && fleet.CompareBuilds(from.Suffix, to.Suffix) == 0; !same && fleet.CheckHop("prod", to, from) == nil {
			t.Errorf("%s may go to %s, and back", from, to)
		}
	})
}

func FuzzWhatIsCleanStaysAsItIs(f *testing.F) {
	for _, seed := range []string{" Prod ", "o'hara@example.com", "VPC-0A1", "eu-west-1", "v7", "3.5.21", "Approver", "a\u202eb", "\xff", "İ"} {
		f.Add(seed, "")
		f.Add(seed, seed)
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		for _, clean := range []func(string) (string, error){input.CleanName, input.ExternalName, ekstypes.CleanName, fleet.CleanImage, vpc.ParseID} {
			testkit.WantIdempotent(t, clean, a)
		}
		testkit.WantIdempotent(t, fleet.CleanUtilities, []string{a, b})
		testkit.WantIdempotent(t, account.ParseGrant, account.Grant{Role: account.Role(a), Selector: selector.Selector(b)})
		testkit.WantIdempotent(t, fleet.CleanWaves, []fleet.WaveSpec{{Name: a, Selector: selector.Selector(b)}})
		testkit.WantIdempotent(t, parseOptions, fleet.Options{Order: []string{a}, Fields: map[string]string{"force." + b: a, b: a}})
		testkit.WantIdempotent(t, parseOptions, fleet.Options{EtcdVersion: a, EtcdReleaseURL: b})
		testkit.WantIdempotent(t, func(s fleet.Scope) (fleet.Scope, error) { return fleet.ParseScope(s.Account, s.Region) }, fleet.Scope{Account: b, Region: a})
	})
}

func FuzzAnImageCannotEndALineOfATemplate(f *testing.F) {
	for _, seed := range []string{"ami-0123", "/Datacenter/vm/Ubuntu 24.04", "a\nb", "a\u2028b", "a\u0085b", `a"b`, "a\xffb"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		// YAML 1.1, which Kubernetes reads, has five line breaks.
		if image, err := fleet.CleanImage(typed); !testkit.Refused(t, err) && strings.ContainsAny(image, "\n\r\u0085\u2028\u2029\"'\\") {
			t.Errorf("%q is let through", image)
		}
	})
}

func FuzzACommandHasTheWordsThatItWasGiven(f *testing.F) {
	for _, seed := range []string{"node-1", "a b", "'; reboot #", "$(id)", "a\nb", ""} {
		f.Add(seed)
	}
	oneWord := regexp.MustCompile(`^kubectl get ([\w./:=,@+-]|'[^'\n]*'|\\')+$`)
	f.Fuzz(func(t *testing.T, arg string) {
		if command := fleet.Kubectl("get", arg); !oneWord.MatchString(command) {
			t.Errorf("a shell would read more into %q", command)
		}
	})
}

func FuzzAPeriodRunsForwardsAndReadsBack(f *testing.F) {
	f.Add("2026-03-02", "2026-03-02")
	f.Add("", "2026-03-02t15:04:05.5+01:00")
	f.Add("2026-03-02", "0001-01-01T00:00:00Z")
	f.Add("yesterday", "")
	f.Fuzz(func(t *testing.T, since, until string) {
		from, to, err := fleet.ParsePeriod(since, until)
		if testkit.Refused(t, err) {
			return
		}
		if strings.TrimSpace(until) != "" && !to.After(from) {
			t.Errorf("it runs from %s to %s", from, to)
		}
		again, _, err := fleet.ParsePeriod(from.Format(time.RFC3339Nano), "")
		if err != nil || !again.Equal(from) {
			t.Errorf("%s reads back as %s, %v", from, again, err)
		}
	})
}

func FuzzAWindowOpensWhenTheClockOnTheWallFirstSaysSo(f *testing.F) {
	var zones []*time.Location
	for _, name := range []string{"UTC", "Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Pacific/Apia"} {
		zones = append(zones, testkit.Must(time.LoadLocation(name)))
	}
	f.Add(uint8(1), uint8(0), uint16(135), uint16(165), uint32(1774742400))  // the hour that Berlin skips
	f.Add(uint8(4), uint8(5), uint16(1320), uint16(120), uint32(1325100000)) // the Friday that Samoa skipped
	f.Add(uint8(1), uint8(3), uint16(60), uint16(120), uint32(2240524800))   // the last day of a leap year that only a rule describes
	f.Fuzz(func(t *testing.T, zone, day uint8, start, end uint16, unix uint32) {
		const minutes = 24 * 60
		w := fleet.Window{
			Zone: zones[int(zone)%len(zones)], Days: []time.Weekday{time.Weekday(day % 7)},
			Start: time.Duration(start%minutes) * time.Minute, End: time.Duration(end%minutes+1) * time.Minute,
		}
		if w.Start == w.End {
			return
		}
		open := func(at time.Time) bool {
			local := at.In(w.Zone)
			clock, today, yesterday := time.Duration(local.Hour()*60+local.Minute())*time.Minute, local.Weekday(), (local.Weekday()+6)%7
			if w.Start < w.End {
				return today == w.Days[0] && w.Start <= clock && clock < w.End
			}
			return today == w.Days[0] && w.Start <= clock || yesterday == w.Days[0] && clock < w.End
		}
		now := time.Unix(int64(unix), 0).Truncate(time.Minute)
		want := now
		for !open(want) {
			want = want.Add(time.Minute)
		}
		if got, _ := (fleet.Calendar{Windows: []fleet.Window{w}}).Opens(now); !got.Equal(want) {
			t.Errorf("from %s, %+v opens at %s, want %s", now, w, got, want)
		}
	})
}

func FuzzAProxyURLPrintsWithNoCredential(f *testing.F) {
	for _, seed := range []string{" HTTP://Proxy:3128/ ", "u:p%40@[::1]:1080", "socks5h://u@proxy", "None", "proxy:3128:u:p", "http://u:1/2@proxy"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		if proxy, err := fleet.ParseProxyURL(typed); !testkit.Refused(t, err) {
			testkit.WantEqual(t, strings.Contains(proxy.String(), "@"), false)
			testkit.WantEqual(t, proxy.String(), string(testkit.Must(fleet.ParseProxyURL(proxy.String()))))
		}
	})
}
