package accounts

import (
	"context"
	"net/netip"
	"time"

	"slipway/db"
	"slipway/internal/auth"
	"slipway/internal/display"
	"slipway/internal/fault"
)

// The IPv6 prefix lengths of one host and of one site. A client can use any address within its prefix.
const (
	hostBits = 64
	siteBits = 48
)

// passwordLimits slow down guessing without letting a guesser lock the owner out.
// Each wider limit on a name recovers at least as fast as a narrower one can spend it, so one address cannot exhaust it.
type passwordLimits struct {
	byNameAndHost, byNameAndSite, byName, byHost, byDevice *failureLimit

	// checking is a semaphore that lets one password be checked at a time, so that parallel guesses
	// cannot exceed a limit even though a failure is counted only after the check.
	checking chan struct{}
}

func newPasswordLimits() *passwordLimits {
	return &passwordLimits{
		byNameAndHost: newFailureLimit(10, time.Minute),
		byNameAndSite: newFailureLimit(30, time.Minute),
		byName:        newFailureLimit(100, 20*time.Second),
		byHost:        newFailureLimit(50, 10*time.Second), // an office or a proxy is many people
		byDevice:      newFailureLimit(10, time.Minute),
		checking:      make(chan struct{}, 1),
	}
}

// limitKeys maps each limit that applies to an attempt to the attempt's key in that limit.
type limitKeys map[*failureLimit]string

// forNewDevice limits unknown names too. Otherwise the limit would reveal which names exist.
func (l *passwordLimits) forNewDevice(name, address string) limitKeys {
	name, host := auth.HashToken(db.Fold(name)), network(address, hostBits)
	return limitKeys{l.byNameAndHost: name + host, l.byNameAndSite: name + network(address, siteBits), l.byName: name, l.byHost: host}
}

// forKnownDevice gives a client that has signed in before its own limit, which nobody else can exhaust, even from the same address.
func (l *passwordLimits) forKnownDevice(key string) limitKeys { return limitKeys{l.byDevice: key} }

// try checks a password unless a limit is reached. Only a wrong password counts against the limits.
func (l *passwordLimits) try(ctx context.Context, under limitKeys, now func() time.Time, isRight func() bool) error {
	if err := under.check(now()); err != nil {
		return err
	}
	select {
	case l.checking <- struct{}{}:
		defer func() { <-l.checking }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := under.check(now()); err != nil || isRight() {
		return err
	}
	under.fail(now())
	return errWrongPassword
}

func (c limitKeys) check(now time.Time) error {
	var wait time.Duration
	for limit, key := range c {
		wait = max(wait, limit.wait(key, now))
	}
	if wait > 0 {
		return fault.Errorf(fault.TooMany, "too many failed sign-ins: try again in %s", display.Duration(wait+time.Second))
	}
	return nil
}

func (c limitKeys) fail(now time.Time) {
	for limit, key := range c {
		limit.fail(key, now)
	}
}

// network returns an IPv4 address unchanged, and the prefix of an IPv6 address.
func network(address string, bits int) string {
	ip, err := netip.ParseAddr(address)
	if err != nil {
		return address
	}
	if ip = ip.Unmap(); ip.Is4() {
		return ip.String()
	}
	return netip.PrefixFrom(ip, bits).Masked().String()
}
