package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"go.yaml.in/yaml/v3"

	"slipway/internal/fleet"
	"slipway/internal/lifecycle"
)

// config is the optional file of settings.
type config struct {
	AWS            *awsConfig `yaml:"aws"`       // nil means that AWS is not called until someone needs it
	Utilities      []string   `yaml:"utilities"` // nil means the default
	lifecycle.File `yaml:",inline"`

	MaxRunning string            `yaml:"maxRunningUpgrades"`
	Catalog    []catalogConfig   `yaml:"catalog"`
	Windows    []windowConfig    `yaml:"windows"`
	Freezes    []freezeConfig    `yaml:"freezes"`
	Policies   []policyConfig    `yaml:"approvalPolicies"`
	ManagedBy  []managedByConfig `yaml:"managedBy"`

	MachineTemplates []machineTemplateConfig `yaml:"machineTemplates"`

	OIDC        *oidcConfig `yaml:"oidc"`
	LocalSignIn *bool       `yaml:"localSignIn"` // nil means true

	ExternalURL   string           `yaml:"externalUrl"`
	Notifications []receiverConfig `yaml:"notifications"`
}

const maxConfig = 1 << 20

// readConfig sets all that the file decides. Without a file, that is the defaults.
func (s *server) readConfig(path string, getenv func(string) string) error {
	if path == "" {
		return s.configure(bytes.NewReader(nil), getenv)
	}
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("--config: %w", err)
	}
	defer file.Close()
	if err := s.configure(file, getenv); err != nil {
		return fmt.Errorf("%s: %s", path, withoutCredentials(err.Error()))
	}
	return nil
}

func (s *server) configure(file io.Reader, getenv func(string) string) (err error) {
	if s.config, err = parseConfig(file); err != nil {
		return err
	}
	if s.lifecycle, err = lifecycle.Load(s.config.File); err != nil {
		return err
	}
	s.lifecycle.ExtendedRate = *s.config.AWS.orDefault().ExtendedRate
	if s.eksProxies, err = s.config.AWS.orDefault().proxies(getenv); err != nil {
		return err
	}
	if s.imageFields, err = s.config.imageFields(); err != nil {
		return err
	}
	if s.rules, err = s.config.rules(); err != nil {
		return err
	}
	if s.externalURL, err = parseExternalURL(s.config.ExternalURL); err != nil {
		return fmt.Errorf("externalUrl: %w", err)
	}
	if s.signIn, err = s.config.signIn(getenv); err != nil {
		return err
	}
	s.endpoints, err = s.config.endpoints(getenv)
	s.config.Notifications, s.config.OIDC = nil, nil // from here on, only what uses a secret holds it
	return err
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
		return c, explainConfig(text, err)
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
