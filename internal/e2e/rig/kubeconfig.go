//go:build e2e

package rig

import (
	"os"
	"path/filepath"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// tokenSeconds is a year, so that no health check warns of the token's expiry.
const tokenSeconds int64 = 365 * 24 * 60 * 60

// Kubeconfig applies a manifest to the management cluster and returns a
// kubeconfig for a ServiceAccount in it.
func (r *Rig) Kubeconfig(t testing.TB, manifestPath, namespace, serviceAccount string) []byte {
	t.Helper()
	manifest, err := os.ReadFile(manifestPath)
	must(t, err)
	must(t, apply(t.Context(), r.client, manifest))

	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: serviceAccount}}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(tokenSeconds)}}
	must(t, r.client.SubResource("token").Create(t.Context(), account, request))

	config := rest.AnonymousClientConfig(r.Admin)
	config.BearerToken = request.Status.Token
	kubeconfig, err := kubeconfigFor(config)
	must(t, err)
	return kubeconfig
}

// Bind creates a namespace if need be, and grants a user a ClusterRole there.
func (r *Rig) Bind(t testing.TB, username, role, namespace string) {
	t.Helper()
	must(t, applyTemplate(t.Context(), r.client, "binding.yaml", struct{ Username, Role, Namespace string }{username, role, namespace}))
}

// writeKubeconfig returns the path of a kubeconfig for one of the rig's processes.
func (r *Rig) writeKubeconfig(name string, c *rest.Config) (string, error) {
	kubeconfig, err := kubeconfigFor(c)
	if err != nil {
		return "", err
	}
	path := filepath.Join(r.stateDir, name+".kubeconfig")
	return path, os.WriteFile(path, kubeconfig, 0o600)
}

// kubeconfigFor returns a kubeconfig that refers to no other file.
func kubeconfigFor(c *rest.Config) ([]byte, error) {
	const name = "rig"
	config := clientcmdapi.NewConfig()
	config.Clusters[name] = &clientcmdapi.Cluster{Server: c.Host, CertificateAuthorityData: c.CAData}
	config.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: c.BearerToken, ClientCertificateData: c.CertData, ClientKeyData: c.KeyData}
	config.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	config.CurrentContext = name
	return clientcmd.Write(*config)
}
