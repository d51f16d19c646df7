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

// Rule words the RBAC rule that allows a verb on a resource.
func Rule(verb string, resource schema.GroupVersionResource) string {
	return fmt.Sprintf("verb %s, resource %s, API group %q", verb, resource.Resource, resource.Group)
}

// DeniedError is a call that RBAC refused. Unlike a rejected credential, it says nothing of other calls.
type DeniedError struct{ Rule, Answer string }

func (e *DeniedError) Error() string {
	return fmt.Sprintf("Slipway lacks an RBAC rule: %s (%s)", e.Rule, e.Answer)
}

// Unwrap gives the error its class.
func (e *DeniedError) Unwrap() error { return fault.Errorf(fault.Refused, "%s", e.Error()) }

func (c *Client) explainDenial(err error, rule string) error {
	if apierrors.IsForbidden(err) {
		return &DeniedError{Rule: rule, Answer: fault.MessageOf(c.explain(err))}
	}
	return c.explain(err)
}

// Can asks whether this client may use a verb on the selected objects. The server stores nothing.
func (c *Client) Can(ctx context.Context, verb string, q Query) (bool, error) {
	if verb == "create" {
		q.Name = "" // a real one is authorized before its name is read
	}
	reviews := authorizationv1.SchemeGroupVersion.WithResource("selfsubjectaccessreviews")
	review := authorizationv1.SelfSubjectAccessReview{
		TypeMeta: metav1.TypeMeta{APIVersion: reviews.GroupVersion().String(), Kind: "SelfSubjectAccessReview"},
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: verb, Group: q.Resource.Group, Version: q.Resource.Version, Resource: q.Resource.Resource, Namespace: q.Namespace, Name: q.Name,
		}},
	}
	question, err := json.Marshal(review)
	if err != nil {
		return false, err
	}
	result := c.rest.Post().AbsPath(apiPath(reviews.GroupVersion())).Resource(reviews.Resource).
		SetHeader("Content-Type", "application/json").SetHeader("Accept", "application/json").Body(question).Do(ctx)
	if err := result.Error(); err != nil {
		return false, c.explainDenial(err, Rule("create", reviews))
	}
	answer, _ := result.Raw() // its error is the one just checked
	err = json.Unmarshal(answer, &review)
	return review.Status.Allowed, c.explain(err)
}
