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
		if err := k.tolerate(err); err != nil {
			return nil, err
		}
	}

	var dead []fleet.Offender
	for s, hooks := range callers {
		problem, err := s.problem(ctx, c)
		if err := k.tolerate(err); err != nil {
			return nil, err
		}
		if problem == "" {
			continue
		}
		for _, hook := range hooks {
			dead = append(dead, fleet.Offender{Name: hook, Detail: fmt.Sprintf("Service %s/%s %s", s.Namespace, s.Name, problem)})
		}
	}
	k.Found(fleet.Blocker, "No ready endpoint serves "+display.Count(len(dead), "webhook")+" set to fail closed", dead)
	return k.OrPass("Found no dead endpoint behind the webhooks that fail closed, which call " + display.Count(len(callers), "Service")), nil
}

// problem says why the Service cannot respond. It returns "" if the Service is healthy or its state is unknown.
func (s serviceName) problem(ctx context.Context, c *kube.Client) (string, error) {
	// A webhook may name anything, and an invalid Service name would make the list calls below fail.
	if len(validation.IsDNS1123Label(s.Namespace)) > 0 || len(validation.IsDNS1123Label(s.Name)) > 0 {
		return "does not exist", nil
	}
	ready := false
	endpoints := kube.Query{Resource: discoveryv1.SchemeGroupVersion.WithResource("endpointslices"), Namespace: s.Namespace, Labels: discoveryv1.LabelServiceName + "=" + s.Name}
	err := kube.Each(ctx, c, endpoints, func(slice discoveryv1.EndpointSlice) {
		for _, e := range slice.Endpoints {
			ready = ready || ptr.Deref(e.Conditions.Ready, true)
		}
	})
	if err != nil || ready {
		return "", err
	}

	problem := "does not exist"
	err = kube.Each(ctx, c, kube.Query{Resource: corev1.SchemeGroupVersion.WithResource("services"), Namespace: s.Namespace, Name: s.Name}, func(found corev1.Service) {
		if problem = "has no ready endpoint"; found.Spec.Type == corev1.ServiceTypeExternalName {
			problem = "" // an ExternalName Service has no endpoints
		}
	})
	if err != nil {
		return "", err
	}
	return problem, nil
}
