package sandbox

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type condition struct {
	Type               string                 `json:"type"`
	Status             metav1.ConditionStatus `json:"status"`
	Reason             string                 `json:"reason,omitzero"`
	Message            string                 `json:"message,omitzero"`
	ObservedGeneration int64                  `json:"observedGeneration,omitzero"`
	LastTransitionTime metav1.Time            `json:"lastTransitionTime,omitzero"`
}

// is makes a condition, with the reason that suits its status.
func is(name string, holds bool, reasonIfTrue, reasonIfFalse string) condition {
	if holds {
		return condition{Type: name, Status: metav1.ConditionTrue, Reason: reasonIfTrue}
	}
	return condition{Type: name, Status: metav1.ConditionFalse, Reason: reasonIfFalse}
}

// plain makes a condition whose reason is its name, negated if need be.
func plain(name string, holds bool) condition { return is(name, holds, name, "Not"+name) }

func (c condition) saying(message string) condition {
	c.Message = message
	return c
}

// condition returns the zero condition if there is none of that name.
func (s status) condition(name string) condition {
	if i := slices.IndexFunc(s.Conditions, func(c condition) bool { return c.Type == name }); i >= 0 {
		return s.Conditions[i]
	}
	return condition{}
}

func (s status) holds(name string) bool { return s.condition(name).Status == metav1.ConditionTrue }

// dated gives each condition the time of its last transition, judging by the previous status.
func (s status) dated(previous status) status {
	s.Conditions = slices.Clone(s.Conditions)
	for i, c := range s.Conditions {
		s.Conditions[i].LastTransitionTime = metav1.Now()
		if was := previous.condition(c.Type); was.Status == c.Status {
			s.Conditions[i].LastTransitionTime = was.LastTransitionTime
		}
	}
	return s
}
