package config

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"slipway/internal/notice"
	"slipway/internal/notify"
)

const maxReceivers = 50

type receiverConfig struct {
	Name          string    `yaml:"name"`
	Type          string    `yaml:"type"`
	URL           string    `yaml:"url"`
	URLFromEnv    string    `yaml:"urlFromEnv"`
	Secret        string    `yaml:"secret"`
	SecretFromEnv string    `yaml:"secretFromEnv"`
	Events        []string  `yaml:"events"` // nil means all
	Selector      yaml.Node `yaml:"selector"`
}

// plainVariable matches a variable name that is safe to show in an error, because no URL or secret looks like it.
var plainVariable = regexp.MustCompile(`^[A-Z_][A-Z0-9_]*$`)

func (c receiverConfig) read(e *entry, getenv func(string) string) (to notify.Endpoint) {
	if strings.ContainsAny(c.Name, ":/") { // a name is stored and shown, so it must not be a URL
		e.refuse("name", "the name of a receiver has no : or /")
	}
	to.Receiver = notice.Receiver{
		Name: e.name(c.Name), Kind: value(e, "type", c.Type, oneOf("type", notice.ReceiverKinds)),
		EventTypes: value(e, "events", c.Events, parseEventTypes), Selector: value(e, "selector", c.Selector, parseSelector),
	}
	to.URL = secretValue(e, "url", c.URL, c.URLFromEnv, getenv, notify.ParseURL)
	if to.Receiver.Kind == notice.Webhook {
		to.Secret = secretValue(e, "secret", c.Secret, c.SecretFromEnv, getenv, notify.ParseSecret)
	} else if c.Secret+c.SecretFromEnv != "" {
		e.refuse("secret", "only the type webhook is signed: remove the secret")
	}
	return to
}

// secretValue reads a value that is given either under key, or in the environment variable that keyFromEnv names.
func secretValue[T any](e *entry, key, text, variable string, getenv func(string) string, parse func(string) (T, error)) T {
	text, variable = strings.TrimSpace(text), strings.TrimSpace(variable)
	if (text == "") == (variable == "") {
		e.refuse(key, "give exactly one of %[1]s and %[1]sFromEnv", key)
	}
	if variable == "" {
		return value(e, key, text, parse)
	}
	if key, text = key+"FromEnv", getenv(variable); text == "" {
		if !plainVariable.MatchString(variable) {
			variable = "that it names"
		}
		e.refuse(key, "the environment variable %s is not set", variable)
	}
	return value(e, key, text, parse)
}

func parseEventTypes(typed []string) (types []notice.EventType, err error) {
	if typed == nil {
		return notice.EventTypes, nil
	}
	for _, each := range typed {
		eventType, err := oneOf("kind of event", notice.EventTypes)(each)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(types, eventType) {
			types = append(types, eventType)
		}
	}
	if len(types) == 0 {
		return nil, errors.New("the list is empty: leave it out to get every event")
	}
	return types, nil
}

// ParseExternalURL returns the origin at which people open Slipway, or "" if none was typed.
func ParseExternalURL(typed string) (string, error) {
	text := strings.TrimSpace(typed)
	if text == "" {
		return "", nil
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || u.User != nil || strings.ContainsAny(text, `?#<>|" `) {
		return "", errors.New("it must be the address at which people open Slipway: https:// or http:// and a host, with no password, query or space")
	}
	if strings.Trim(u.Path, "/") != "" {
		return "", errors.New("it has a path, and Slipway is served only at the root: give it a host name of its own")
	}
	// Normalize it as a browser does in the Origin header.
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), map[string]string{"http": ":80", "https": ":443"}[u.Scheme]), nil
}
