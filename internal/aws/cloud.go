// Package aws is Slipway's way to AWS: it surveys VPCs, writes their tags, reads kubeconfigs
// from Secrets Manager, lists EKS clusters, and signs in to them.
//
// Every error is a fleet error. Refused means that the call had no effect. Unavailable means that it may have had one.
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

// Account is an AWS account that Slipway enters by assuming a role.
type Account struct {
	Name, RoleARN, ExternalID string
	Regions                   []string // none means those of the default account
}

// Config says where Slipway looks. Its names and regions are valid, and in lower case.
type Config struct {
	Regions  []string // of the default account; nil means the SDK's own, and empty that it is not surveyed
	Accounts []Account
	Attempts int     // tries for each call; zero means a few
	EKSRate  float64 // calls a second to EKS in one account and region; zero means what AWS is known to bear
}

// Cloud is every account that Slipway knows. It is safe for concurrent use.
type Cloud struct {
	config Config
	load   loader
	now    func() time.Time
	tokens tokens

	mu       sync.Mutex
	root     *session // of the default account in the SDK's own region; nil until it has loaded
	sessions map[fleet.Scope]*session
}

// New returns a Cloud on the SDK's default chain of credentials, which it loads at the first call that needs it.
func New(config Config) *Cloud { return newCloud(config, defaultChain(config)) }

// NewAt returns a Cloud that sends every call to one endpoint with dummy credentials, whatever the environment says.
func NewAt(endpoint string, config Config) *Cloud {
	return newCloud(config, simulated(endpoint, config))
}

func newCloud(config Config, load loader) *Cloud {
	return &Cloud{config: config, load: load, now: time.Now, sessions: map[fleet.Scope]*session{}}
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
		// The default account may be no more than the way into the others.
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

// regions returns those of the account, or else those of the default account, or else the SDK's if it has one.
func (c *Cloud) regions(ctx context.Context, account Account) ([]string, error) {
	for _, regions := range [][]string{account.Regions, c.config.Regions} {
		if len(regions) > 0 {
			return regions, nil
		}
	}
	root, err := c.loaded(ctx)
	if err != nil || root.scope.Region == "" {
		return nil, err
	}
	return []string{root.scope.Region}, nil
}

// noRegion speaks of credentials too, since it is the first thing that someone with no AWS set-up sees.
func noRegion(account Account) error {
	return fault.Errorf(fault.Refused,
		"no AWS region is set for the account %s: set AWS_REGION, or aws.regions in the config file. For credentials, %s", account.Name, whatToSet)
}
