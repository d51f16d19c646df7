// Package kube reaches Kubernetes API servers: it reads kubeconfigs, builds
// clients, watches objects, and makes the checks that any cluster can answer.
package kube

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// kubeconfig is the outline of the file. Entries stay undecoded until one is
// chosen, so that nothing in another context can matter.
//
// clientcmd is avoided on purpose: it runs plugins, reads files, and its errors
// can quote the credentials that it failed on.
type kubeconfig struct {
	CurrentContext string  `json:"current-context,omitempty"`
	Contexts       []entry `json:"contexts"`
	Clusters       []entry `json:"clusters"`
	Users          []entry `json:"users"`
}

type entry struct {
	Name    string          `json:"name"`
	Context json.RawMessage `json:"context,omitempty"`
	Cluster json.RawMessage `json:"cluster,omitempty"`
	User    json.RawMessage `json:"user,omitempty"`
}

type contextFields struct {
	Cluster string `json:"cluster"`
	User    string `json:"user"`
}

func parseKubeconfig(text fleet.Kubeconfig) (kubeconfig, error) {
	var file kubeconfig
	if len(text) > fleet.MaxKubeconfig {
		return file, fault.Errorf(fault.TooLarge, "the kubeconfig is larger than the limit of %d MiB", fleet.MaxKubeconfig>>20)
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return file, invalid("the kubeconfig is empty")
	}
	if err := checkAliases(text); err != nil {
		return file, err
	}
	if err := yaml.Unmarshal(text, &file); err != nil {
		return file, explainYAML(err)
	}
	if len(file.Contexts) == 0 {
		return file, invalid("the kubeconfig has no context")
	}
	return file, nil
}

func (k kubeconfig) contextNames() []string {
	names := make([]string, len(k.Contexts))
	for i, c := range k.Contexts {
		names[i] = c.Name
	}
	return names
}

// choose returns the allowed fields of the named context, or else of the lone or the current one.
func (k kubeconfig) choose(name string) (access, error) {
	switch name = strings.TrimSpace(name); {
	case name != "":
	case len(k.Contexts) == 1:
		name = k.Contexts[0].Name
	case k.CurrentContext != "":
		name = k.CurrentContext
	default:
		return access{}, invalid("the kubeconfig has %d contexts and no current-context: choose one of %s",
			len(k.Contexts), display.Sanitize(display.ListNames(k.contextNames())))
	}

	var chosen contextFields
	if err := lookup(k.Contexts, "context", name, &chosen); err != nil {
		return access{}, err
	}
	var a access
	var forbidden forbiddenFields
	if err := lookup(k.Clusters, "cluster", chosen.Cluster, &a.cluster, &forbidden); err != nil {
		return access{}, err
	}
	if chosen.User != "" {
		if err := lookup(k.Users, "user", chosen.User, &a.user, &forbidden); err != nil {
			return access{}, err
		}
	}
	// kubectl ignores a key that has no certificate. Where nothing else signs in, it is named as half of a pair.
	if a.user.Cert == "" && (a.user.Token != "" || a.user.Username != "" || a.user.Exec != nil) {
		a.user.Key = ""
	}
	if err := forbidden.refuse(display.Sanitize(name)); err != nil {
		return access{}, err
	}
	if a.user.Exec != nil {
		if err := a.adoptExec(); err != nil {
			return access{}, invalid("context %q %s", display.Sanitize(name), fault.MessageOf(err))
		}
	}
	return a, nil
}

func readAccess(text fleet.Kubeconfig, context string) (access, error) {
	file, err := parseKubeconfig(text)
	if err != nil {
		return access{}, err
	}
	return file.choose(context)
}

// shapes names the types of a kubeconfig's fields for someone who does not read Go.
var shapes = map[reflect.Kind]string{
	reflect.String: "text",
	reflect.Bool:   "true or false",
	reflect.Slice:  "a list",
	reflect.Struct: "a set of fields",
}

// lookup decodes the one entry of that name into each of the targets.
func lookup(entries []entry, kind, name string, targets ...any) error {
	var found []json.RawMessage
	var others []string
	for _, e := range entries {
		if strings.TrimSpace(e.Name) != strings.TrimSpace(name) {
			others = append(others, cmp.Or(e.Name, "one without a name"))
			continue
		}
		found = append(found, map[string]json.RawMessage{"context": e.Context, "cluster": e.Cluster, "user": e.User}[kind])
	}
	name = display.Sanitize(name)
	switch {
	case len(entries) == 0:
		return invalid("the kubeconfig has no %s named %q", kind, name)
	case len(found) == 0:
		return invalid("the kubeconfig has no %s named %q, only %s", kind, name, display.Sanitize(display.ListNames(others)))
	case len(found) > 1:
		return invalid("the kubeconfig has more than one %s named %q", kind, name)
	case found[0] == nil:
		return nil
	}
	for _, target := range targets {
		err := json.Unmarshal(found[0], target)
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
			return invalid("in the kubeconfig's %s %q, %s must be %s", kind, name, wrong.Field, shapes[wrong.Type.Kind()])
		} else if err != nil {
			return invalid("the kubeconfig's %s %q is not a set of fields", kind, name)
		}
	}
	return nil
}

// kubeconfig writes a back as a file with one context, and nothing else.
func (a access) kubeconfig() (fleet.Kubeconfig, error) {
	const name = "slipway"
	context, err1 := json.Marshal(contextFields{Cluster: name, User: name})
	cluster, err2 := json.Marshal(a.cluster)
	user, err3 := json.Marshal(a.user) //nolint:gosec // the caller seals the result
	text, err4 := json.Marshal(kubeconfig{
		Contexts: []entry{{Name: name, Context: context}},
		Clusters: []entry{{Name: name, Cluster: cluster}},
		Users:    []entry{{Name: name, User: user}},
	})
	escape := func(char []byte) []byte { return fmt.Appendf(nil, `\u%04x`, bytes.Runes(char)[0]) }
	return notYAML.ReplaceAllFunc(text, escape), errors.Join(err1, err2, err3, err4)
}

// notYAML matches what JSON leaves as it is, and YAML would not read back.
var notYAML = regexp.MustCompile(`[\x7f-\x{9f}\x{feff}\x{fffe}\x{ffff}]`)

func invalid(format string, args ...any) error {
	return fault.Errorf(fault.Invalid, format, args...)
}
