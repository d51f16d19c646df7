package accounts

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"slipway/internal/fault"
	"slipway/internal/testkit"
)

// signInPage tries passwords on a clock that only the test moves.
type signInPage struct {
	*passwordLimits
	now time.Time
}

func newSignInPage() *signInPage { return &signInPage{newPasswordLimits(), time.Now()} }

func (p *signInPage) enter(under limitKeys, right bool) error {
	return p.try(context.Background(), under, func() time.Time { return p.now }, func() bool { return right })
}

func TestWrongPasswordsAreLimitedAndThenForgiven(t *testing.T) {
	for name, tc := range map[string]struct {
		allowed int
		attempt func(i int) (name, address string)
	}{
		"one name in any letter case, from one address": {10, func(i int) (string, string) {
			return []string{"ada", " ADA"}[i%2], []string{"192.0.2.1", "::ffff:192.0.2.1"}[i%2]
		}},
		"one name from one IPv6 host": {10, func(i int) (string, string) { return "ada", fmt.Sprint("2001:db8::", i) }},
		"one name from one IPv6 site": {30, func(i int) (string, string) { return "ada", fmt.Sprintf("2001:db8:0:%d::1", i) }},
		"one name from anywhere":      {100, func(i int) (string, string) { return "ada", fmt.Sprint("192.0.2.", i) }},
		"any name from one address":   {50, func(i int) (string, string) { return fmt.Sprint("user", i), "192.0.2.1" }},
		"any name from one IPv6 host": {50, func(i int) (string, string) { return fmt.Sprint("user", i), fmt.Sprint("2001:db8::", i) }},
	} {
		t.Run(name, func(t *testing.T) {
			p := newSignInPage()
			for i := range tc.allowed {
				testkit.WantError(t, p.enter(p.forNewDevice(tc.attempt(i)), false), fault.Unauthenticated, "")
			}
			next := p.forNewDevice(tc.attempt(tc.allowed))
			testkit.WantError(t, p.enter(next, true), fault.TooMany, "try again in")
			p.now = p.now.Add(time.Minute)
			testkit.WantError(t, p.enter(next, true), "", "")
		})
	}
}

func TestHoursOfGuessingFromOnePlaceNeverLockTheOwnerOutFromAnother(t *testing.T) {
	for name, tc := range map[string]struct {
		guesser func(i int) string
		owner   string
	}{
		"an address":                  {func(int) string { return "192.0.2.1" }, "192.0.2.2"},
		"a host at the owner's site":  {func(i int) string { return fmt.Sprintf("2001:db8::%x", i) }, "2001:db8:0:1::1"},
		"a site with a host for each": {func(i int) string { return fmt.Sprintf("2001:db8:0:%x::1", i) }, "2001:db8:1::1"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newSignInPage()
			for i := range 3 * 3600 {
				p.now = p.now.Add(time.Second)
				_ = p.enter(p.forNewDevice("ada", tc.guesser(i)), false)
				testkit.WantError(t, p.enter(p.forNewDevice("ada", tc.owner), true), "", "")
			}
		})
	}
}

func TestOfPasswordsSentAtOnceEveryRightOneAndOnlyTenWrongOnesAreChecked(t *testing.T) {
	for right, want := range map[bool]int32{true: 200, false: 10} {
		synctest.Test(t, func(t *testing.T) {
			limits, release := newPasswordLimits(), make(chan struct{})
			var checked atomic.Int32
			var all sync.WaitGroup
			for range 200 {
				all.Go(func() {
					_ = limits.try(t.Context(), limits.forNewDevice("ada", "192.0.2.1"), time.Now, func() bool { <-release; checked.Add(1); return right })
				})
			}
			synctest.Wait()
			gone, leave := context.WithCancel(t.Context())
			leave()
			if err := limits.try(gone, nil, time.Now, nil); !errors.Is(err, context.Canceled) {
				t.Errorf("a client that has left the queue got %v", err)
			}
			close(release)
			if all.Wait(); checked.Load() != want {
				t.Errorf("right: %t; %d were checked, want %d", right, checked.Load(), want)
			}
		})
	}
}

func TestAFloodOfKeysTakesBoundedMemoryAndFreesNoneThatIsAtItsLimit(t *testing.T) {
	limit, now := newFailureLimit(10, time.Minute), time.Now()
	for range 10 {
		limit.fail("guesser", now)
	}
	for i := range 5 * maxLimitKeys {
		if limit.fail(fmt.Sprint(i), now); len(limit.recoversAt) > maxLimitKeys {
			t.Fatalf("it holds %d keys", len(limit.recoversAt))
		}
	}
	if wait := limit.wait("guesser", now); wait != time.Minute {
		t.Errorf("the guesser waits %s", wait)
	}
}
