// Package awssim simulates EC2, EKS, IAM, STS, SSM, Secrets Manager and the tagging API.
package awssim

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"slipway/internal/sandbox/sim"
)

// DefaultAccountID is the account of every access key that AssumeRole did not hand out.
const DefaultAccountID = "111111111111"

// AWS simulates every AWS service that Slipway calls, at one URL. Pages are short on purpose.
// Calls can be throttled, and reads of tags can lag behind writes.
type AWS struct {
	URL string

	host *sim.Host

	mu       sync.Mutex // guards the regions' contents too
	regions  map[accountRegion]*Region
	sessions map[string]identity // by access key
	calls    []Call
	called   []time.Time // the time of each entry in calls

	eksVersions   []EKSVersion
	addonVersions map[string][]AddonVersion
	firstRelease  time.Time              // of every AMI
	published     map[string][]time.Time // the later releases, by minor

	pageSize, throttle int
	lag                time.Duration
	denied             []string
	intercept          func(Call) Outcome

	policies, trusts map[string]policy // by the ARN of a user or a role
	podIdentity      bool
}

type accountRegion struct{ accountID, region string }

// Call is one request, whether or not it succeeded.
type Call struct {
	Action            string // as IAM names it, such as "ec2:CreateTags"
	AccountID, Region string
}

// Outcome is how AWS treats a call.
type Outcome int

// The outcomes.
const (
	Serve     Outcome = iota
	Fail              // a 500, and no effect
	LoseReply         // it takes effect, and then gets a 500
)

// Start serves an AWS that has no resources yet.
func Start(host *sim.Host) (*AWS, error) {
	a := &AWS{
		host: host, regions: map[accountRegion]*Region{}, sessions: map[string]identity{}, pageSize: 5,
		policies: map[string]policy{}, trusts: map[string]policy{},
		eksVersions: newEKSVersions(), addonVersions: newAddonVersions(),
		firstRelease: time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, -90), published: map[string][]time.Time{},
	}
	address, err := host.Listen(host.Middleware(http.HandlerFunc(a.serve)))
	a.URL = "http://" + address
	return a, err
}

// Region returns one account's part of a region, which is empty at first.
func (a *AWS) Region(accountID, region string) *Region {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.regionAt(accountRegion{accountID, region})
}

func (a *AWS) regionAt(p accountRegion) *Region {
	if a.regions[p] == nil {
		a.regions[p] = &Region{accountRegion: p, aws: a, secrets: map[string]secret{}, templates: map[string]*launchTemplate{}}
	}
	return a.regions[p]
}

// SetPageSize sets the maximum page size, whatever a call asks for. The default is 5.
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

// Intercept lets decide choose the outcome of each call that is not throttled, or serves them all if decide is nil.
// It runs with no lock held, so it may block or use the sandbox.
func (a *AWS) Intercept(decide func(Call) Outcome) { a.locked(func() { a.intercept = decide }) }

// Calls returns every call so far, oldest first.
func (a *AWS) Calls() []Call {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.calls)
}

// CallTimes returns the times of the calls whose action has that prefix, such as "eks:", oldest first.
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
