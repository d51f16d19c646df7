package kube

import (
	"context"
	"encoding/json"
	"fmt"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"slipway/internal/fault"
)

// Rule describes the RBAC rule that allows a verb on a resource.
func Rule(verb string, resource schema.GroupVersionResource) string {
	return fmt.Sprintf("verb %s, resource %s, API group %q", verb, resource.Resource, resource.Group)
}

// DeniedError is a request that RBAC refused. Unlike with a rejected credential, other requests may still succeed.
type DeniedError struct{ Rule, Answer string }

func (e *DeniedError) Error() string {
	return fmt.Sprintf("Slipway lacks an RBAC rule: %s (%s)", e.Rule, e.Answer)
}

// Unwrap returns the fault.Error.
func (e *DeniedError) Unwrap() error { return fault.Errorf(fault.Refused, "%s", e.Error()) }

func (c *Client) explainDenial(err error, rule string) error {
	if apierrors.IsForbidden(err) {
		return &DeniedError{Rule: rule, Answer: fault.MessageOf(c.explain(err))}
	}
	return c.explain(err)
}

// Can reports whether this client may use a verb on the selected objects. The server stores nothing.
func (c *Client) Can(ctx context.Context, verb string, q Query) (bool, error) {
	if verb == "create" {
		q.Name = "" // the server authorizes a create before it knows the name
	}
	reviews := authorizationv1.SchemeGroupVersion.WithResource("selfsubjectaccessreviews")
	review := authorizationv1.SelfSubjectAccessReview{
		TypeMeta: metav1.TypeMeta{APIVersion: reviews.GroupVersion().String(), Kind: "SelfSubjectAccessReview"},
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: verb, Group: q.Resource.Group, Version: q.Resource.Version, Resource: q.Resource.Resource, Namespace: q.Namespace, Name: q.Name,
		}},
	}
	body, err := json.Marshal(review)
	if err != nil {
		return false, err
	}
	body, err = send(ctx, c.rest.Post().AbsPath(apiPath(reviews.GroupVersion())).Resource(reviews.Resource).SetHeader("Content-Type", "application/json").Body(body))
	if err == nil {
		err = json.Unmarshal(body, &review)
	}
	return review.Status.Allowed, c.explainDenial(err, Rule("create", reviews))
}
