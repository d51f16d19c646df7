package kube

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Meta is the part of an object's metadata that Slipway reads.
type Meta struct {
	Namespace   string            `json:"namespace"`
	Name        string            `json:"name"`
	UID         string            `json:"uid"`
	Generation  int64             `json:"generation"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
	Created     metav1.Time       `json:"creationTimestamp"`
	Deleted     *metav1.Time      `json:"deletionTimestamp"` // set while the object is being deleted
	Owners      []Owner           `json:"ownerReferences"`
	Managers    []Manager         `json:"managedFields"` // a cache keeps only the entries that Tool reads
}

// Manager is a field manager that has written to an object.
type Manager struct {
	Name string `json:"manager"`
}

// Owner is an owner reference.
type Owner struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// Condition is one entry of an object's status.conditions.
type Condition struct {
	Type               string `json:"type"`
	Status             string `json:"status"`
	Reason             string `json:"reason"`
	Message            string `json:"message"`
	ObservedGeneration int64  `json:"observedGeneration"` // zero where the API does not report it
}

// The statuses of a condition, apart from "Unknown".
const (
	True  = "True"
	False = "False"
)

// Conditions is an object's status.conditions.
type Conditions []Condition

// Get returns the condition of that type, or the zero Condition.
func (cs Conditions) Get(kind string) Condition {
	for _, c := range cs {
		if c.Type == kind {
			return c
		}
	}
	return Condition{}
}
