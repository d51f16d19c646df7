package kube

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// wholeNodes is how many Nodes a check reads whole. Their provider IDs are enough to tell where the cluster runs.
const wholeNodes = 100

// nodeSummaries is [Client.Nodes] for a check, which comes every minute. Past the first Nodes it reads the Table of
// "kubectl get nodes -o wide", which leaves out the bulk of a Node, its list of images. A Table has no provider IDs and no taints.
func (c *Client) nodeSummaries(ctx context.Context) ([]fleet.Node, error) {
	var found []node
	p := newPager[node](c, nodesQuery, maxListed)
	for p.options.Limit = wholeNodes; !p.done; {
		list, err := p.next(ctx)
		if err != nil {
			return nil, err
		}
		found = append(found, list.Items...)
		for _, row := range list.Rows {
			n, ok := nodeOf(list.Columns, row)
			if !ok {
				return nil, fault.Errorf(fault.Unavailable, "%s answered with a table of Nodes that lacks their status or version", c.config.Host)
			}
			found = append(found, n)
		}
		if p.accept == asObjects {
			p.options.Limit, p.accept = pageSize, asTable
		}
	}
	return describeNodes(found), nil
}

// nodeOf undoes the API server's printer of Nodes. It reports false if a column that health depends on is missing.
func nodeOf(columns []metav1.TableColumnDefinition, row tableRow) (n node, ok bool) {
	cells := map[string]string{}
	for i, cell := range row.Cells[:min(len(row.Cells), len(columns))] {
		if cells[columns[i].Name], _ = cell.(string); cell == "<none>" || cell == "<unknown>" {
			cells[columns[i].Name] = ""
		}
	}
	n.Meta = row.Object.Meta
	status := strings.Split(cells["Status"], ",")
	if n.Spec.Unschedulable = slices.Contains(status, "SchedulingDisabled"); slices.Contains(status, "Ready") {
		n.Status.Conditions = Conditions{{Type: "Ready", Status: True}}
	}
	n.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: cells["Internal-IP"]}}
	kernel, _, _ := strings.Cut(cells["Kernel-Version"], " (") // newer servers append the architecture
	n.Status.NodeInfo = NodeInfo{
		KubeletVersion: cells["Version"], OSImage: cells["OS-Image"], KernelVersion: strings.TrimPrefix(kernel, "<unknown>"),
		Runtime: cells["Container-Runtime"], Architecture: n.Meta.Labels[corev1.LabelArchStable],
	}
	_, hasVersion := cells["Version"]
	return n, hasVersion && cells["Status"] != "" && n.Meta.Name != ""
}
