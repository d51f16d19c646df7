package kube

import (
	"net/http"
	"strings"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// serveTable answers with one whole Node, and then with a table that has one row.
func serveTable(t *testing.T, columns, cells string) *Client {
	t.Helper()
	return clientOf(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("continue") == "" {
			reply(w, http.StatusOK, `{"kind": "NodeList", "metadata": {"continue": "b"}, "items": [{"metadata": {"name": "a"}}]}`)
			return
		}
		wantEqual(t, strings.Contains(r.Header.Get("Accept"), "as=Table"), true)
		reply(w, http.StatusOK, `{"kind": "Table", "columnDefinitions": [{"name": "`+strings.ReplaceAll(columns, ",", `"}, {"name": "`)+`"}],
			"rows": [{"cells": [`+cells+`], "object": {"metadata": {"name": "b", "labels": {"kubernetes.io/arch": "arm64"}}}}]}`)
	}))
}

func TestATableOfNodesMayHaveOtherColumnsAndTheArchitectureAfterTheKernel(t *testing.T) {
	c := serveTable(t, "Pods,Kernel-Version,Version,Status", `3, "6.8.0 (arm64)", "v1.36.0", "Ready", "a cell too many"`)
	nodes, err := c.nodeSummaries(t.Context())
	must(t, err)
	wantEqual(t, nodes[1].NodeInfo, fleet.NodeInfo{Kernel: "6.8.0", Arch: "arm64"})
	wantEqual(t, nodes[1].Ready, true)
}

func TestATableOfNodesWithoutTheirHealthIsAnError(t *testing.T) {
	for columns, cells := range map[string]string{"Name,Version": `"b", "v1.34.0"`, "Name,Status": `"b", "Ready"`, "Name,Status,Version": `"b"`} {
		_, err := serveTable(t, columns, cells).nodeSummaries(t.Context())
		wantError(t, err, fault.Unavailable, "lacks their status or version")
	}
}
