package capi

import (
	"cmp"
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// locateEdits gives each edit the folder that Flux applies its object from. A denied read only adds a warning.
// Any other failure is an error, so that a passing outage cannot change the plan.
func (m management) locateEdits(ctx context.Context, plan *fleet.Plan) error {
	var missingRule string
	for i := range plan.Steps {
		step := &plan.Steps[i]
		if step.Tool != fleet.Flux {
			continue
		}
		object, err := m.readManifest(ctx, cmp.Or(step.CopyOf, step.Object), step.Copies())
		if err != nil {
			return err
		}
		chain, err := m.readFlux(ctx, object)
		if denied, ok := errors.AsType[*kube.DeniedError](err); ok {
			missingRule = cmp.Or(missingRule, denied.Rule)
		} else if err != nil {
			return err
		}
		if len(step.Edit.Values) > 0 {
			step.Edit.Folder, step.Edit.TargetNamespace = chain.Folder()
		}
	}
	if missingRule != "" {
		plan.Warnings = append(plan.Warnings, "Slipway may not read Flux's objects, so it may not know which folder Flux applies, whether Flux is suspended, or why it fails. It lacks an RBAC rule: "+missingRule)
	}
	return nil
}

// syncOf says what Flux reports of applying the object. It leaves out what cannot be read. A denied read is no error, since the plan warns of it.
func (m management) syncOf(ctx context.Context, object kube.Document) (fleet.Sync, error) {
	chain, err := m.readFlux(ctx, object)
	if _, denied := errors.AsType[*kube.DeniedError](err); denied {
		err = nil
	}
	return chain.Sync(time.Now()), err
}

func (m management) readFlux(ctx context.Context, object kube.Document) (kube.FluxChain, error) {
	return m.client.ReadFlux(ctx, m.apis, (&unstructured.Unstructured{Object: object}).GetLabels())
}
