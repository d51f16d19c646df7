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

// The bits of an IPv6 address that one host, and one site, can use all of.
const (
	hostBits = 64
	siteBits = 48
)

// passwordLimits slow down guessing without letting a guesser lock the owner out.
// Each wider limit on a name recovers at least as fast as a narrower one can spend it, so one address cannot exhaust it.
type passwordLimits struct {
	byNameAndHost, byNameAndSite, byName, byHost, byDevice *attempts

	// checking lets one password be checked at a time. Parallel guesses then cannot slip past a limit,
	// and nothing has to be counted before it is known to be wrong.
	checking chan struct{}
}

func newPasswordLimits() *passwordLimits {
	return &passwordLimits{
		byNameAndHost: newAttempts(10, time.Minute),
		byNameAndSite: newAttempts(30, time.Minute),
		byName:        newAttempts(100, 20*time.Second),
		byHost:        newAttempts(50, 10*time.Second), // an office or a proxy is many people
		byDevice:      newAttempts(10, time.Minute),
		checking:      make(chan struct{}, 1),
	}
}

// limitKeys are the limits that one attempt falls under, each with its key there.
type limitKeys map[*attempts]string

// forNewDevice limits unknown names too, or the limit would tell them from known ones.
func (l *passwordLimits) forNewDevice(name, address string) limitKeys {
	name, host := auth.HashToken(db.Fold(name)), network(address, hostBits)
	return limitKeys{l.byNameAndHost: name + host, l.byNameAndSite: name + network(address, siteBits), l.byName: name, l.byHost: host}
}

// forKnownDevice gives a client that has signed in before a limit of its own, which nobody else can spend, even at the same address.
func (l *passwordLimits) forKnownDevice(key string) limitKeys { return limitKeys{l.byDevice: key} }

// try checks a password unless a limit is spent, and counts only a wrong one.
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

// network returns an IPv4 address, or the first bits of an IPv6 one.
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
