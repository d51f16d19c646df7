package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"slipway/internal/aws"
	"slipway/internal/fleet"
	"slipway/internal/lifecycle"
)

// config is the optional file of settings.
type config struct {
	AWS            *awsConfig `yaml:"aws"`       // nil means that AWS is not called until someone needs it
	Utilities      []string   `yaml:"utilities"` // nil means the default
	lifecycle.File `yaml:",inline"`
}

type awsConfig struct {
	Owner    string          `yaml:"owner"`
	Regions  []string        `yaml:"regions"`
	Interval time.Duration   `yaml:"interval"`
	Accounts []accountConfig `yaml:"accounts"`

	ExtendedRate *float64 `yaml:"extendedSupportRate"` // US dollars for each cluster and hour; nil means the default
}

type accountConfig struct {
	Name       string   `yaml:"name"`
	RoleARN    string   `yaml:"roleArn"`
	ExternalID string   `yaml:"externalId"`
	Regions    []string `yaml:"regions"`
}

const maxConfig = 1 << 20

var (
	unknownKey = regexp.MustCompile(`field (.*) not found in type .*`)
	goType     = regexp.MustCompile(`cannot unmarshal !!\w+ (.*?) ?into (\S+)`)
	ownerTag   = regexp.MustCompile(`^[\pL\pN _.:/=+@-]{0,256}$`)
)

func readConfig(path string) (config, error) {
	if path == "" {
		return config{}, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return config{}, fmt.Errorf("--config: %w", err)
	}
	defer file.Close()
	c, err := parseConfig(file)
	if err != nil {
		return config{}, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

func parseConfig(file io.Reader) (c config, err error) {
	text, err := io.ReadAll(io.LimitReader(file, maxConfig+1))
	if err != nil {
		return c, err
	}
	if len(text) > maxConfig {
		return c, fmt.Errorf("it is larger than the limit of %d MiB", maxConfig>>20)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&c); err != nil && !errors.Is(err, io.EOF) {
		return c, explainConfig(err)
	}
	var more *config
	if err := decoder.Decode(&more); more != nil || err != nil && !errors.Is(err, io.EOF) {
		return c, errors.New("it holds more than one YAML document: join them")
	}
	if c.Utilities, err = fleet.CleanUtilities(c.Utilities); err != nil || c.AWS == nil {
		return c, err
	}
	return c, c.AWS.clean()
}

// explainConfig takes Go's types out of the parser's messages.
func explainConfig(err error) error {
	wrong, ok := errors.AsType[*yaml.TypeError](err)
	if !ok {
		return fmt.Errorf("%w (it must be plain YAML, indented with spaces and not tabs)", err)
	}
	message := unknownKey.ReplaceAllString(wrong.Errors[0], `unknown key "$1"`)
	if match := goType.FindStringSubmatch(message); match != nil {
		want := cmp.Or(map[string]string{"string": "text", "float64": "a number such as 0.5", "time.Duration": "a duration such as 2m"}[match[2]], "a set of keys")
		if strings.HasPrefix(match[2], "[]") {
			want = "a list"
		}
		message = strings.Replace(message, match[0], "expected "+want, 1)
	}
	return errors.New(fleet.Quote(message))
}

func (a *awsConfig) clean() error {
	switch a.Owner = strings.TrimSpace(a.Owner); {
	case !ownerTag.MatchString(a.Owner) || strings.EqualFold(a.Owner, "none"):
		return fmt.Errorf("aws.owner: %q cannot be the value of an owner tag", fleet.Quote(a.Owner))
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

func (a *accountConfig) clean() error {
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

// orDefault fills in what the file leaves out.
func (a *awsConfig) orDefault() awsConfig {
	filled := *cmp.Or(a, &awsConfig{})
	filled.Owner, filled.Interval = cmp.Or(filled.Owner, "slipway"), cmp.Or(filled.Interval, 2*time.Minute)
	filled.ExtendedRate = cmp.Or(filled.ExtendedRate, new(fleet.DefaultExtendedRate))
	return filled
}

func (a awsConfig) adapter() aws.Config {
	c := aws.Config{Regions: a.Regions}
	for _, account := range a.Accounts {
		c.Accounts = append(c.Accounts, aws.Account(account))
	}
	return c
}
