package preflight

import (
	"context"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

type webhookConfiguration struct {
	Meta     kube.Meta `json:"metadata"`
	Webhooks []struct {
		Name          string                        `json:"name"`
		FailurePolicy admissionv1.FailurePolicyType `json:"failurePolicy"` // unset means Fail
		ClientConfig  struct {
			Service *serviceName `json:"service"` // nil for a URL, which only the API server can try
		} `json:"clientConfig"`
	} `json:"webhooks"`
}

type serviceName struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

type endpointSlice struct {
	Endpoints []struct {
		Conditions discoveryv1.EndpointConditions `json:"conditions"`
	} `json:"endpoints"`
}

type service struct {
	Spec struct {
		Type corev1.ServiceType `json:"type"`
	} `json:"spec"`
}

func checkWebhooks(ctx context.Context, c *kube.Client) ([]fleet.Result, error) {
	k := Check{Cause: fleet.CauseWebhook}
	callers := map[serviceName][]string{} // the webhooks that fail closed, by the Service that they call
	for _, each := range []struct{ kind, resource string }{
		{"MutatingWebhookConfiguration", "mutatingwebhookconfigurations"},
		{"ValidatingWebhookConfiguration", "validatingwebhookconfigurations"},
	} {
		err := kube.Each(ctx, c, kube.Query{Resource: admissionv1.SchemeGroupVersion.WithResource(each.resource)}, func(config webhookConfiguration) {
			for _, hook := range config.Webhooks {
				if s := hook.ClientConfig.Service; s != nil && hook.FailurePolicy != admissionv1.Ignore {
					callers[*s] = append(callers[*s], fmt.Sprintf("%s %s, webhook %s", each.kind, config.Meta.Name, hook.Name))
				}
			}
		})
		if err := k.excuse(err); err != nil {
			return nil, err
		}
	}

	var dead []fleet.Offender
	for s, hooks := range callers {
		fault, err := s.fault(ctx, c)
		if err := k.excuse(err); err != nil {
			return nil, err
		}
		if fault == "" {
			continue
		}
		for _, hook := range hooks {
			dead = append(dead, fleet.Offender{Name: hook, Detail: fmt.Sprintf("Service %s/%s %s", s.Namespace, s.Name, fault)})
		}
	}
	k.Found(fleet.Blocker, "Nothing answers for "+display.Count(len(dead), "webhook")+" set to fail closed", dead)
	return k.OrPass("Found no dead endpoint behind the webhooks that fail closed, which call " + display.Count(len(callers), "Service")), nil
}

// fault says why the Service cannot answer, or returns "" if it can or if that is unknown.
func (s serviceName) fault(ctx context.Context, c *kube.Client) (string, error) {
	// A webhook may give any name, and one that no Service can have would fail the lists below.
	if len(validation.IsDNS1123Label(s.Namespace)) > 0 || len(validation.IsDNS1123Label(s.Name)) > 0 {
		return "does not exist", nil
	}
	ready := false
	endpoints := kube.Query{Resource: discoveryv1.SchemeGroupVersion.WithResource("endpointslices"), Namespace: s.Namespace, Labels: discoveryv1.LabelServiceName + "=" + s.Name}
	err := kube.Each(ctx, c, endpoints, func(slice endpointSlice) {
		for _, e := range slice.Endpoints {
			ready = ready || ptr.Deref(e.Conditions.Ready, true)
		}
	})
	if err != nil || ready {
		return "", err
	}

	fault := "does not exist"
	err = kube.Each(ctx, c, kube.Query{Resource: corev1.SchemeGroupVersion.WithResource("services"), Namespace: s.Namespace, Name: s.Name}, func(found service) {
		if fault = "has no ready endpoint"; found.Spec.Type == corev1.ServiceTypeExternalName {
			fault = "" // it needs none
		}
	})
	if err != nil {
		return "", err
	}
	return fault, nil
}
