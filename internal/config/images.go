package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/machineimage"
)

type machineTemplateConfig struct {
	Group      string `yaml:"group"`
	Kind       string `yaml:"kind"`
	ImageField string `yaml:"imageField"`
}

func (c File) imageFields(root *entry) machineimage.Kinds {
	kinds := machineimage.Kinds{}
	readList(root, "machineTemplates", c.MachineTemplates, maxRules, func(t machineTemplateConfig, e *entry) schema.GroupKind {
		kind := schema.GroupKind{Group: value(e, "group", t.Group, parseAPIGroup), Kind: value(e, "kind", t.Kind, parseKind)}
		key := strings.ToLower(kind.String())
		if other, taken := e.names[key]; taken {
			e.refuse("kind", "%s is also the kind of %s", kind.Kind, other)
		}
		e.names[key] = e.path
		kinds[kind] = value(e, "imageField", t.ImageField, func(typed string) (machineimage.Field, error) { return machineimage.Declare(kind.Kind, typed) })
		return kind
	})
	return kinds
}

func parseAPIGroup(typed string) (string, error) {
	group := strings.ToLower(strings.TrimSpace(typed))
	if len(validation.IsDNS1123Subdomain(group)) > 0 || !strings.Contains(group, ".") {
		return "", fmt.Errorf("it must be an API group with no version, such as infrastructure.cluster.x-k8s.io, not %q", display.Sanitize(typed))
	}
	return group, nil
}

var kindName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*$`)

func parseKind(typed string) (string, error) {
	if kind := strings.TrimSpace(typed); kindName.MatchString(kind) {
		return kind, nil
	}
	return "", fmt.Errorf("it must be a kind such as OCIMachineTemplate, not %q", display.Sanitize(typed))
}

// parseProvider accepts the built-in providers, and the providers of the config's machineTemplates.
func (c File) parseProvider(typed string) (string, error) {
	providers := slices.Clone(fleet.Providers)
	for _, t := range c.MachineTemplates {
		if provider := fleet.ProviderOf(strings.TrimSpace(t.Kind)); !slices.Contains(providers, provider) {
			providers = append(providers, provider)
		}
	}
	if strings.EqualFold(strings.TrimSpace(typed), "hetzner") { // its kind is HCloudMachineTemplate
		typed = "hcloud"
	}
	return oneOf("provider", providers)(typed)
}
