// Package config reads the config file, and checks every value in it.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"go.yaml.in/yaml/v3"

	"slipway/internal/addons"
	"slipway/internal/auth"
	"slipway/internal/fleet"
	"slipway/internal/input"
	"slipway/internal/lifecycle"
	"slipway/internal/machineimage"
	"slipway/internal/notify"
)

// Config is a parsed and validated config file, with the defaults filled in.
type Config struct {
	AWS         *AWS                      // nil means that AWS is not called until someone needs it
	Utilities   []string                  // nil means the default
	EKSProxies  map[string]fleet.ProxyURL // by AWS account
	Lifecycle   fleet.Lifecycle
	Rules       fleet.Rules
	ImageFields machineimage.Kinds
	ExternalURL string // empty means the address that the server listens on
	SignIn      auth.SignInMethods
	Endpoints   []notify.Endpoint

	sections map[string]string // a digest of each top-level key, to tell what a reload changes
	hasKeys  bool
}

// File is the config file as it is written.
type File struct {
	AWS            *AWS     `yaml:"aws"`
	Utilities      []string `yaml:"utilities"`
	lifecycle.File `yaml:",inline"`

	MaxRunning string            `yaml:"maxRunningUpgrades"`
	Catalog    []catalogConfig   `yaml:"catalog"`
	Windows    []windowConfig    `yaml:"windows"`
	Freezes    []freezeConfig    `yaml:"freezes"`
	Policies   []policyConfig    `yaml:"approvalPolicies"`
	ManagedBy  []managedByConfig `yaml:"managedBy"`
	Checks     []checkConfig     `yaml:"checks"`
	Addons     []addons.Entry    `yaml:"addons"`

	Repositories     []repositoryConfig      `yaml:"repositories"`
	MachineTemplates []machineTemplateConfig `yaml:"machineTemplates"`

	OIDC        *oidcConfig `yaml:"oidc"`
	LocalSignIn *bool       `yaml:"localSignIn"` // nil means true

	ExternalURL   string           `yaml:"externalUrl"`
	Notifications []receiverConfig `yaml:"notifications"`
}

// MaxSize is the size limit of a config file, in bytes.
const MaxSize = 1 << 20

// Read reads the file at path. With no path, it returns the defaults.
func Read(path string, getenv func(string) string) (Config, error) {
	if path == "" {
		return load(nil, getenv)
	}
	text, err := readFile(path)
	if err != nil {
		return Config{}, fmt.Errorf("--config: %w", err)
	}
	c, err := load(text, getenv)
	if err != nil {
		return Config{}, fmt.Errorf("%s: %s", path, redact(err.Error()))
	}
	return c, nil
}

// readFile reads at most one byte more than MaxSize.
func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, MaxSize+1))
}

func load(text []byte, getenv func(string) string) (c Config, err error) {
	file, err := parse(text)
	if err != nil {
		return c, err
	}
	c.AWS, c.Utilities = file.AWS, file.Utilities
	if c.Lifecycle, err = lifecycle.Load(file.File); err != nil {
		return c, err
	}
	known, err := addons.Load(file.Addons)
	if err != nil {
		return c, err
	}
	root := &entry{err: new(error)}
	c.Lifecycle.ExtendedRate = *file.AWS.OrDefault().ExtendedRate
	c.EKSProxies = file.AWS.OrDefault().proxies(root, getenv)
	c.ImageFields = file.imageFields(root)
	c.Rules = file.rules(root, getenv)
	c.Rules.Addons = known
	c.ExternalURL = value(root, "externalUrl", file.ExternalURL, ParseExternalURL)
	c.SignIn = file.signIn(root, getenv)
	c.Endpoints = readList(root, "notifications", file.Notifications, maxReceivers, func(r receiverConfig, e *entry) notify.Endpoint { return r.read(e, getenv) })
	if *root.err != nil {
		return c, *root.err
	}
	c.sections, c.hasKeys, err = digestSections(text, c.Rules)
	return c, err
}

func parse(text []byte) (c File, err error) {
	if len(text) > MaxSize {
		return c, fmt.Errorf("it is larger than the limit of %d MiB", MaxSize>>20)
	}
	text = input.Text(text)
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&c); err != nil && !errors.Is(err, io.EOF) {
		return c, explain(text)
	}
	var more *File
	if err := decoder.Decode(&more); more != nil || err != nil && !errors.Is(err, io.EOF) {
		return c, errors.New("it holds more than one YAML document: join them")
	}
	if c.Utilities, err = fleet.CleanUtilities(c.Utilities); err != nil || c.AWS == nil {
		return c, err
	}
	return c, c.AWS.clean()
}
