// Package aws is Slipway's AWS client: it surveys VPCs, writes their tags, reads kubeconfigs
// from Secrets Manager, lists EKS clusters, and signs in to them.
//
// Every error is a fault.Error. Refused means that the call had no effect. Unavailable means that it may have had one.
package aws

import (
	"context"
	"slices"
	"sync"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// Account is an AWS account that Slipway accesses by assuming a role.
type Account struct {
	Name, RoleARN, ExternalID string
	Regions                   []string // none means those of the default account
}

// Config lists the accounts and regions to use. Its names and regions are valid, and in lower case.
type Config struct {
	Regions  []string // of the default account; nil means the SDK's default, and empty means that the account is not surveyed
	Accounts []Account
	Attempts int     // per call; zero means defaultAttempts
	EKSRate  float64 // EKS calls per second in one account and region; zero means eksRate
}

// Cloud gives access to every configured account. It is safe for concurrent use.
type Cloud struct {
	config Config
	load   loader
	now    func() time.Time

	mu       sync.Mutex
	root     *session // the default account in the SDK's default region; nil until it has loaded
	sessions map[fleet.Scope]*session
	tokens   map[tokenSource]token
}

// New returns a Cloud that uses the SDK's default credential chain, which it loads on first use.
func New(config Config) *Cloud { return newCloud(config, defaultChain(config)) }

// NewAt returns a Cloud that sends every call to one endpoint with dummy credentials, whatever the environment says.
func NewAt(endpoint string, config Config) *Cloud {
	return newCloud(config, simulated(endpoint, config))
}

func newCloud(config Config, load loader) *Cloud {
	return &Cloud{config: config, load: load, now: time.Now, sessions: map[fleet.Scope]*session{}, tokens: map[tokenSource]token{}}
}

// Scopes returns every account and region to survey, in the order of the config.
func (c *Cloud) Scopes(ctx context.Context) ([]fleet.Scope, error) {
	var scopes []fleet.Scope
	for _, account := range c.accounts() {
		if account.Name == fleet.DefaultAccount && c.config.Regions != nil && len(c.config.Regions) == 0 {
			continue
		}
		regions, err := c.regions(ctx, account)
		if err != nil {
			return nil, err
		}
		// The default account may serve only to assume the other accounts' roles.
		if len(regions) == 0 && (account.Name != fleet.DefaultAccount || len(c.config.Accounts) == 0) {
			return nil, noRegion(account)
		}
		for _, region := range regions {
			scopes = append(scopes, fleet.Scope{Account: account.Name, Region: region})
		}
	}
	return scopes, nil
}

func (c *Cloud) accounts() []Account {
	return slices.Concat([]Account{{Name: fleet.DefaultAccount}}, c.config.Accounts)
}

func (c *Cloud) account(name string) (Account, error) {
	var known []string
	for _, account := range c.accounts() {
		if account.Name == name {
			return account, nil
		}
		known = append(known, account.Name)
	}
	return Account{}, fault.Errorf(fault.Invalid, "the config has no AWS account named %q: Slipway knows %s", display.Sanitize(name), display.ListNames(known))
}

// regions returns the account's regions, or else the default account's, or else the SDK's default region if there is one.
func (c *Cloud) regions(ctx context.Context, account Account) ([]string, error) {
	for _, regions := range [][]string{account.Regions, c.config.Regions} {
		if len(regions) > 0 {
			return regions, nil
		}
	}
	root, err := c.rootSession(ctx)
	if err != nil || root.scope.Region == "" {
		return nil, err
	}
	return []string{root.scope.Region}, nil
}

// noRegion mentions credentials too, since it is the first error that someone with no AWS setup sees.
func noRegion(account Account) error {
	return fault.Errorf(fault.Refused,
		"no AWS region is set for the account %s: set AWS_REGION, or aws.regions in the config file. For credentials, %s", account.Name, signInAdvice)
}
