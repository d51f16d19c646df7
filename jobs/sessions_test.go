package jobs

import (
	"fmt"
	"testing"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func TestFailedSignInsAreLimitedByNameAndByNetworkAndThenForgiven(t *testing.T) {
	for name, tc := range map[string]struct {
		allowed int
		attempt func(i int) (name, address string)
	}{
		"one name in any letter case, from anywhere": {10, func(i int) (string, string) { return []string{"ada", " ADA"}[i%2], fmt.Sprint("192.0.2.", i) }},
		"any name from one address":                  {50, func(i int) (string, string) { return fmt.Sprint("user", i), "192.0.2.1" }},
		"any name from one IPv6 network":             {50, func(i int) (string, string) { return fmt.Sprint("user", i), fmt.Sprint("2001:db8::", i) }},
	} {
		t.Run(name, func(t *testing.T) {
			now := time.Now()
			a := NewAccounts(Env{Now: func() time.Time { return now }})
			for i := range tc.allowed {
				testkit.Must(a.charge(tc.attempt(i)))
			}
			_, err := a.charge(tc.attempt(tc.allowed))
			requireError(t, err, fleet.TooMany, "try again in")
			now = now.Add(time.Minute)
			_, err = a.charge(tc.attempt(tc.allowed))
			requireError(t, err, "")
		})
	}
}

func TestSignInsThatSucceedAreNotLimited(t *testing.T) {
	a := NewAccounts(Env{Now: time.Now})
	for range 100 {
		refund, err := a.charge("ada", "192.0.2.1")
		requireError(t, err, "")
		refund()
	}
}
