package fleet

import "time"

// Node is a Kubernetes Node.
type Node struct {
	Name         string `json:"name"`
	ControlPlane bool   `json:"controlPlane"`
	Version      string `json:"version"`
	Ready        bool   `json:"ready"`
	Cordoned     bool   `json:"cordoned"`
	Address      string `json:"address,omitempty"`  // its internal IP
	Provider     string `json:"provider,omitempty"` // the scheme of its provider ID, as in "aws"

	Manager Manager `json:"manager,omitempty"`
	Pool    string  `json:"pool,omitempty"` // its node group or its NodePool

	// These serve the gates, and are not stored.
	Created time.Time `json:"-"`
	Leaving bool      `json:"-"` // it is being removed
}

// LastCreated returns when the youngest of the Nodes was made, or zero if there is none.
func LastCreated(nodes []Node) (last time.Time) {
	for _, n := range nodes {
		if n.Created.After(last) {
			last = n.Created
		}
	}
	return last
}

// Manager is what starts and replaces a Node.
type Manager string

// The managers, after the zero value's "nothing that Slipway knows".
const (
	ByNodeGroup Manager = "node-group"
	ByAutoMode  Manager = "auto-mode"
	ByKarpenter Manager = "karpenter"
	ByFargate   Manager = "fargate"
	ByHybrid    Manager = "hybrid"
)
