package kubesim

import (
	"cmp"
	"fmt"
	"hash/crc32"

	"slipway/internal/sandbox/k8s"
)

// NodeInfo returns what a Node reports that has booted an image. Each image has a kernel build and a runtime of its own.
// An empty architecture means amd64.
func NodeInfo(kubelet, image, architecture string) k8s.NodeInfo {
	build := crc32.ChecksumIEEE([]byte(image))
	return k8s.NodeInfo{
		KubeletVersion: kubelet,
		OSImage:        "Ubuntu 24.04.3 LTS",
		KernelVersion:  fmt.Sprintf("6.8.0-%d-generic", 40+build%59),
		Runtime:        fmt.Sprintf("containerd://2.1.%d", build%6),
		Architecture:   cmp.Or(architecture, "amd64"),
	}
}
