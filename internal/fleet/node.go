package fleet

import "time"

// Node is a Kubernetes Node.
type Node struct {
	Name         string `json:"name"`
	ControlPlane bool   `json:"controlPlane"`
	Version      string `json:"version"`
	Ready        bool   `json:"ready"`
	Cordoned     bool   `json:"cordoned"`
	Address      string `json:"address,omitempty"` // its internal IP

	Manager Manager `json:"manager,omitempty"`
	Pool    string  `json:"pool,omitempty"` // its node group or its NodePool

	// These serve the gates, and are not stored.
	Created time.Time `json:"-"`
	Leaving bool      `json:"-"` // it is being removed
}
