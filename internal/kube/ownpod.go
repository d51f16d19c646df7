package kube

import (
	"cmp"
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"slipway/internal/fleet"
)

// OwnPod describes the pod that Slipway runs in. It is zero outside a pod.
type OwnPod struct {
	Server string
	Folder string // with the files token and ca.crt
}

// FindOwnPod reads the environment variables that the kubelet sets.
func FindOwnPod(getenv func(string) string) OwnPod {
	host := getenv("KUBERNETES_SERVICE_HOST")
	if host == "" {
		return OwnPod{}
	}
	return OwnPod{"https://" + net.JoinHostPort(host, cmp.Or(getenv("KUBERNETES_SERVICE_PORT"), "443")), "/var/run/secrets/kubernetes.io/serviceaccount"}
}

// OwnKubeconfig returns a reduced kubeconfig for the cluster that Slipway runs in. It has no token: OwnToken supplies that.
func (i Inspector) OwnKubeconfig() (fleet.Kubeconfig, error) {
	if i.Pod.Server == "" {
		return nil, invalid("Slipway does not run in a pod, so it has no cluster of its own: give a kubeconfig")
	}
	ca, err := i.Pod.read("ca.crt")
	if err != nil {
		return nil, err
	}
	return Config{Cluster: clientcmdapi.Cluster{Server: i.Pod.Server, CertificateAuthorityData: ca}}.Kubeconfig()
}

// OwnToken returns the source of tokens for the pod's ServiceAccount.
func (i Inspector) OwnToken() fleet.TokenSource { return i.Pod }

// Token reads the ServiceAccount's token from its file each time, since the kubelet renews it.
func (p OwnPod) Token(context.Context) (string, error) {
	token, err := p.read("token")
	return strings.TrimSpace(string(token)), err
}

func (OwnPod) String() string { return "the pod's ServiceAccount" }

func (p OwnPod) read(name string) ([]byte, error) {
	data, err := os.ReadFile(filepath.Join(p.Folder, name))
	if err != nil {
		return nil, invalid("Slipway's pod has no token of a ServiceAccount (%s): set automountServiceAccountToken to true", err)
	}
	return data, nil
}
