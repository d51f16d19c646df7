package kube

import (
	"cmp"
	"encoding/base64"
	"net"
	"os"
	"path/filepath"
	"strings"

	"slipway/internal/fleet"
)

// OwnPod is where a pod finds its cluster. The zero value stands for a process that is in none.
type OwnPod struct {
	Server string
	Folder string // with the files token and ca.crt
}

// FindOwnPod goes by the variables that a kubelet sets.
func FindOwnPod(getenv func(string) string) OwnPod {
	host := getenv("KUBERNETES_SERVICE_HOST")
	if host == "" {
		return OwnPod{}
	}
	return OwnPod{"https://" + net.JoinHostPort(host, cmp.Or(getenv("KUBERNETES_SERVICE_PORT"), "443")), "/var/run/secrets/kubernetes.io/serviceaccount"}
}

// OwnKubeconfig returns a reduced kubeconfig for the pod's ServiceAccount. The kubelet renews the token, so it is read each time.
func (i Inspector) OwnKubeconfig() (fleet.Kubeconfig, error) {
	if i.Pod.Server == "" {
		return nil, invalid("Slipway does not run in a pod, so it has no cluster of its own: give a kubeconfig")
	}
	token, err1 := os.ReadFile(filepath.Join(i.Pod.Folder, "token"))
	ca, err2 := os.ReadFile(filepath.Join(i.Pod.Folder, "ca.crt"))
	if err := cmp.Or(err1, err2); err != nil {
		return nil, invalid("Slipway's pod has no token of a ServiceAccount (%s): set automountServiceAccountToken to true", err)
	}
	var a access
	a.cluster.Server, a.cluster.CA, a.user.Token = i.Pod.Server, base64.StdEncoding.EncodeToString(ca), strings.TrimSpace(string(token))
	return a.kubeconfig()
}
