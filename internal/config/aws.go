package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"slipway/internal/aws"
	"slipway/internal/display"
	"slipway/internal/eks/ekstypes"
	"slipway/internal/fleet"
)

// AWS is the aws section of the config file.
type AWS struct {
	Owner    string        `yaml:"owner"`
	Regions  []string      `yaml:"regions"`
	Interval time.Duration `yaml:"interval"`
	Accounts []Account     `yaml:"accounts"`

	ProxyURL        string `yaml:"proxyUrl"` // for the default account
	ProxyURLFromEnv string `yaml:"proxyUrlFromEnv"`

	ExtendedRate *float64 `yaml:"extendedSupportRate"` // US dollars for each cluster and hour; nil means the default
}

// Account is an AWS account that Slipway reaches by assuming a role.
type Account struct {
	Name       string   `yaml:"name"`
	RoleARN    string   `yaml:"roleArn"`
	ExternalID string   `yaml:"externalId"`
	Regions    []string `yaml:"regions"`

	ProxyURL        string `yaml:"proxyUrl"`
	ProxyURLFromEnv string `yaml:"proxyUrlFromEnv"`
}

// proxies returns the default proxy of each account that has one.
func (a AWS) proxies(root *entry, getenv func(string) string) map[string]fleet.ProxyURL {
	proxies := map[string]fleet.ProxyURL{}
	read := func(path, account, text, variable string) {
		if strings.TrimSpace(text+variable) == "" {
			return
		}
		if proxy := secretValue(root.child(path), "proxyUrl", text, variable, getenv, fleet.ParseProxyURL); proxy != fleet.NoProxy {
			proxies[account] = proxy
		}
	}
	read("aws", fleet.DefaultAccount, a.ProxyURL, a.ProxyURLFromEnv)
	for i, account := range a.Accounts {
		read(fmt.Sprintf("aws.accounts[%d]", i), account.Name, account.ProxyURL, account.ProxyURLFromEnv)
	}
	return proxies
}

var ownerTag = regexp.MustCompile(`^[\pL\pN _.:/=+@-]*$`)

func (a *AWS) clean() error {
	switch a.Owner = strings.TrimSpace(a.Owner); {
	case !ownerTag.MatchString(a.Owner) || utf8.RuneCountInString(a.Owner) > 256 || strings.EqualFold(a.Owner, "none"):
		return fmt.Errorf("aws.owner: %q cannot be the value of an owner tag", display.Sanitize(a.Owner))
	case a.Interval != 0 && a.Interval < time.Second:
		return fmt.Errorf("aws.interval must be at least 1s, not %s", a.Interval)
	case a.ExtendedRate != nil && !(*a.ExtendedRate >= 0 && *a.ExtendedRate <= 1000): // written so that NaN fails
		return fmt.Errorf("aws.extendedSupportRate must be between 0 and 1000 dollars an hour, not %v", *a.ExtendedRate)
	}
	if err := cleanRegions(a.Regions); err != nil {
		return fmt.Errorf("aws.regions: %w", err)
	}
	taken := map[string]bool{fleet.DefaultAccount: true}
	for i := range a.Accounts {
		account := &a.Accounts[i]
		if err := account.clean(); err != nil {
			return fmt.Errorf("account %d of aws.accounts: %w", i+1, err)
		}
		if taken[account.Name] {
			return fmt.Errorf("account %d of aws.accounts: the name %s is taken", i+1, account.Name)
		}
		taken[account.Name] = true
	}
	return nil
}

func (a *Account) clean() error {
	scope, err := fleet.ParseScope(a.Name, "")
	a.Name, a.RoleARN, a.ExternalID = scope.Account, strings.TrimSpace(a.RoleARN), strings.TrimSpace(a.ExternalID)
	switch {
	case err != nil:
		return err
	case a.Name == "":
		return errors.New("name is required")
	case !fleet.IsRoleARN(a.RoleARN):
		return errors.New("roleArn must be an IAM role's ARN, such as arn:aws:iam::123456789012:role/slipway")
	}
	return cleanRegions(a.Regions)
}

func cleanRegions(regions []string) error {
	for i, region := range regions {
		scope, err := fleet.ParseScope("", region)
		if err != nil {
			return err
		} else if scope.Region == "" {
			return errors.New("a region is empty")
		}
		if slices.Contains(regions[:i], scope.Region) {
			return fmt.Errorf("%s is listed twice", scope.Region)
		}
		regions[i] = scope.Region
	}
	return nil
}

// OrDefault returns the section with its defaults filled in. The receiver may be nil.
func (a *AWS) OrDefault() AWS {
	filled := *cmp.Or(a, &AWS{})
	filled.Owner, filled.Interval = cmp.Or(filled.Owner, "slipway"), cmp.Or(filled.Interval, 2*time.Minute)
	filled.ExtendedRate = cmp.Or(filled.ExtendedRate, new(ekstypes.DefaultExtendedRate))
	return filled
}

// ClientConfig returns the accounts and regions as the AWS client takes them.
func (a AWS) ClientConfig() aws.Config {
	c := aws.Config{Regions: a.Regions}
	for _, account := range a.Accounts {
		c.Accounts = append(c.Accounts, aws.Account{Name: account.Name, RoleARN: account.RoleARN, ExternalID: account.ExternalID, Regions: account.Regions})
	}
	return c
}
