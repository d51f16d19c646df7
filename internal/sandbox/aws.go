package sandbox

import (
	"slices"
	"strings"
	"sync"
	"time"
)

// DefaultAccountID is the account of every access key that AssumeRole did not hand out.
const DefaultAccountID = "111111111111"

// AWS simulates the calls that Slipway makes, to every service at one URL. It is unkind on
// purpose: pages are short, calls are throttled, and reads of tags lag behind writes.
type AWS struct {
	URL string

	sandbox *Sandbox

	mu       sync.Mutex // guards the regions' contents too
	regions  map[place]*Region
	sessions map[string]identity // by access key
	calls    []Call
	called   []time.Time // when each of calls came

	eksVersions   []EKSVersion
	addonVersions map[string][]AddonVersion

	pageSize, throttle int
	lag                time.Duration
	denied             []string
	decide             func(Call) Fate

	policies, trusts map[string]policy // by the ARN of a user or a role
	podIdentity      bool
}

type place struct{ accountID, region string }

// Call is one request, whatever came of it.
type Call struct {
	Action            string // as IAM names it, such as "ec2:CreateTags"
	AccountID, Region string
}

// Fate is what becomes of a call.
type Fate int

// The fates.
const (
	Serve     Fate = iota
	Fail           // a 500, and no effect
	LoseReply      // it takes effect, and then gets a 500
)

func newAWS() *AWS {
	return &AWS{
		regions: map[place]*Region{}, sessions: map[string]identity{}, pageSize: 5,
		policies: map[string]policy{}, trusts: map[string]policy{},
		eksVersions: newEKSVersions(), addonVersions: newAddonVersions(),
	}
}

// AWS returns the sandbox's one AWS.
func (s *Sandbox) AWS() *AWS { return s.aws }

// Region returns one account's part of a region, which is empty at first.
func (a *AWS) Region(accountID, region string) *Region {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.regionAt(place{accountID, region})
}

func (a *AWS) regionAt(p place) *Region {
	if a.regions[p] == nil {
		a.regions[p] = &Region{place: p, aws: a, secrets: map[string]secret{}, templates: map[string]*launchTemplate{}}
	}
	return a.regions[p]
}

// SetPageSize sets the most results in a page, whatever a call asks for. It is 5 at first.
func (a *AWS) SetPageSize(n int) { a.locked(func() { a.pageSize = n }) }

// SetThrottle throttles every n-th call, or none if n is 0.
func (a *AWS) SetThrottle(every int) { a.locked(func() { a.throttle = every }) }

// SetLag sets how long a tag written through the API takes to show in reads. Writes show in order.
func (a *AWS) SetLag(d time.Duration) { a.locked(func() { a.lag = d }) }

// CatchUp makes every write so far visible.
func (a *AWS) CatchUp() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, region := range a.regions {
		for _, r := range region.resources {
			r.tags.catchUp()
		}
	}
}

// Deny replaces the set of IAM actions that are denied to everyone.
func (a *AWS) Deny(actions ...string) { a.locked(func() { a.denied = slices.Clone(actions) }) }

// Intercept lets decide, unless it is nil, settle the fate of each call that is not throttled.
// It runs with no lock held, so it may block or use the sandbox.
func (a *AWS) Intercept(decide func(Call) Fate) { a.locked(func() { a.decide = decide }) }

// Calls returns every call so far, oldest first.
func (a *AWS) Calls() []Call {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.calls)
}

// CallTimes returns when each call came whose action has a prefix, such as "eks:", oldest first.
func (a *AWS) CallTimes(prefix string) (times []time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for i, call := range a.calls {
		if strings.HasPrefix(call.Action, prefix) {
			times = append(times, a.called[i])
		}
	}
	return times
}

func (a *AWS) locked(do func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	do()
}
