package eksa

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"slipway/internal/capi"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/preflight"
)

const tinkerbellConfig = "TinkerbellMachineConfig"

// machineConfig is a TinkerbellMachineConfig. A TinkerbellDatacenterConfig has its image in the same field.
type machineConfig struct {
	Spec struct {
		Image    string `json:"osImageURL"`
		Template ref    `json:"templateRef"`
	} `json:"spec"`
}

type templateConfig struct {
	Spec struct {
		Template struct {
			Tasks []struct {
				Actions []struct {
					Environment map[string]string `json:"environment"`
				} `json:"actions"`
			} `json:"tasks"`
		} `json:"template"`
	} `json:"spec"`
}

// streams reports whether any action's IMG_URL is the image or, if image is "", contains the minor.
func (t templateConfig) streams(image, minor string) bool {
	for _, task := range t.Spec.Template.Tasks {
		for _, action := range task.Actions {
			url := action.Environment["IMG_URL"]
			if image != "" && url == image || image == "" && strings.Contains(separators.Replace(url), separators.Replace(minor)) {
				return true
			}
		}
	}
	return false
}

// checkTemplateRefs blocks if Tinkerbell would take a group's image from the user's template instead of its machine config.
func (c cluster) checkTemplateRefs(ctx context.Context, client *kube.Client, plan fleet.Plan) ([]fleet.Result, error) {
	if c.Spec.ControlPlane.Machines.Kind != tinkerbellConfig {
		return nil, nil
	}
	groups := map[string]group{controlPlaneField: c.Spec.ControlPlane}
	if c.Spec.Etcd != nil {
		groups[etcdField] = *c.Spec.Etcd
	}
	for _, g := range c.Spec.Workers {
		groups[workersField+kube.Named(g.Name)] = g
	}
	minor := strings.TrimPrefix(plan.To, "v")
	var ignored, unread []fleet.Offender
	for path, g := range groups {
		next, source, image := nextConfig(plan, path, g)
		if next == g.Machines.Name && cmp.Or(g.Pin, c.Spec.Version) == minor {
			continue
		}
		name := tinkerbellConfig + " " + source
		config, err := read[machineConfig](ctx, client, tinkerbellConfig, c.Meta.Namespace, source)
		if why, err := preflight.Gap(err); err != nil {
			return nil, err
		} else if why != "" {
			unread = append(unread, fleet.Offender{Name: name, Detail: why})
		}
		if config.Spec.Template.Name == "" {
			continue
		}
		template, err := read[templateConfig](ctx, client, "TinkerbellTemplateConfig", c.Meta.Namespace, config.Spec.Template.Name)
		why, err := preflight.Gap(err)
		if err != nil {
			return nil, err
		}
		offender := fleet.Offender{
			Name: name, Detail: "its templateRef names TinkerbellTemplateConfig " + config.Spec.Template.Name + ": " + cmp.Or(why, "that does not have the new image"),
		}
		if image = cmp.Or(image, config.Spec.Image); image == capi.PlaceholderImage {
			image = "" // any image for the minor will do
		}
		if !template.streams(image, minor) && !slices.Contains(ignored, offender) {
			ignored = append(ignored, offender)
		}
	}
	k := preflight.Check{Cause: CauseTemplateRef}
	k.Found(fleet.Blocker, "Tinkerbell would ignore osImageURL, and new machines would boot the old image", ignored)
	k.Found(fleet.Unchecked, "Not every machine config could be read", unread)
	return k.OrPass("No templateRef stands in the way of the new image"), nil
}

// nextConfig names the machine config that the group has after the plan. If the plan creates it as a copy,
// source is the original and image is the copy's. Otherwise source equals next.
func nextConfig(plan fleet.Plan, path string, g group) (next, source, image string) {
	next = g.Machines.Name
	for _, step := range plan.Steps {
		for _, c := range step.Changes {
			if c.Field == path+".machineGroupRef.name" {
				next = c.New
			}
		}
	}
	for _, made := range plan.TemplateCopies() {
		if made.Object.Name == next {
			return next, made.CopyOf.Name, made.Changes[0].New
		}
	}
	return next, next, ""
}
