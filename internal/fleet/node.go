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
	Created time.Time         `json:"-"`
	Labels  map[string]string `json:"-"`
	Leaving bool              `json:"-"` // it is being removed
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

// Manager is what starts and replaces a Node, in a driver's own terms. The zero value is nothing that a driver knows.
type Manager string

// SetManagers has the drivers say who manages each Node.
func (drivers Drivers) SetManagers(nodes []Node) {
	for _, d := range drivers {
		managerOf := d.Info().ManagerOf
		for i := range nodes {
			if n := &nodes[i]; managerOf != nil && n.Manager == "" {
				n.Manager, n.Pool = managerOf(n.Labels)
			}
		}
	}
}
