package fleet

import (
	"cmp"
	"fmt"
	"time"
)

// Node is a Kubernetes Node.
type Node struct {
	Name         string `json:"name"`
	ControlPlane bool   `json:"controlPlane"`
	Version      string `json:"version"`
	Ready        bool   `json:"ready"`
	Cordoned     bool   `json:"cordoned"`
	Address      string `json:"address,omitempty"`  // its internal IP
	Provider     string `json:"provider,omitempty"` // the scheme of its provider ID, as in "aws"
	Image        string `json:"image,omitempty"`    // what it has booted; empty if that is not known
	NodeInfo

	Manager Manager `json:"manager,omitempty"`
	Pool    string  `json:"pool,omitempty"` // its group or its NodePool

	// These fields are used to decide whether a step is done, and are not stored.
	Created time.Time         `json:"-"`
	Labels  map[string]string `json:"-"`
	Leaving bool              `json:"-"` // it is being removed
}

// The values of a Query's State in a list of Nodes.
const (
	NodeReady    = "ready"
	NodeNotReady = "not-ready"
)

// NodeStates lists those values.
var NodeStates = []string{NodeReady, NodeNotReady}

// LastCreated returns the creation time of the newest Node, or zero if there is none.
func LastCreated(nodes []Node) (last time.Time) {
	for _, n := range nodes {
		last = latest(last, n.Created)
	}
	return last
}

// Manager is the driver's name for whatever creates and replaces a Node. It is empty if no driver knows.
type Manager string

// DescribeNodes adds what a Node does not say of itself: its manager and pool from the drivers, and its image from its group.
// While a group rolls, its Nodes may have either image, so they get none.
func (c Cluster) DescribeNodes(nodes []Node) {
	images := map[string]string{}
	for _, g := range c.Source.Groups {
		if !g.Rolling && g.Unfinished == "" {
			images[fmt.Sprint(g.ControlPlane, g.Name)] = g.Image
		}
	}
	for i, n := range nodes {
		nodes[i].Image = cmp.Or(n.Image, images[fmt.Sprint(n.ControlPlane, n.Pool)])
	}
	for _, d := range c.Drivers {
		managerOf := d.Info().ManagerOf
		for i := 0; managerOf != nil && i < len(nodes); i++ {
			if manager, pool := managerOf(nodes[i].Labels); manager != "" && nodes[i].Manager == "" {
				nodes[i].Manager, nodes[i].Pool = manager, pool
			}
		}
	}
}
