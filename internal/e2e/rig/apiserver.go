//go:build e2e

package rig

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// startEtcd starts the one etcd behind all of the rig's API servers.
func (r *Rig) startEtcd(ctx context.Context) error {
	port, err := freePort(ctx)
	if err != nil {
		return err
	}
	r.etcdURL = "http://" + address(port)
	etcd := r.spawn("etcd", filepath.Join(r.inputs.kubernetes, "etcd"),
		"--data-dir="+filepath.Join(r.stateDir, "etcd"),
		"--listen-client-urls="+r.etcdURL,
		"--advertise-client-urls="+r.etcdURL,
		"--listen-peer-urls=http://"+address(0),
		"--unsafe-no-fsync",
	)
	r.processes = append(r.processes, etcd)
	return etcd.awaitReady(ctx, http.DefaultClient, r.etcdURL+"/health")
}

// apiServer is a running kube-apiserver, with its admin's credentials.
type apiServer struct {
	*process
	port   int
	admin  *rest.Config
	client client.Client
	start  func(context.Context) error // sets process, and waits until it is ready
}

// startAPIServer returns a server that is ready. The caller stops it.
func (r *Rig) startAPIServer(ctx context.Context, name string, flags ...string) (*apiServer, error) {
	dir, err := os.MkdirTemp(r.stateDir, name+"-")
	if err != nil {
		return nil, err
	}
	cert, key, err := newKeyPair()
	if err != nil {
		return nil, err
	}
	certFile, keyFile := filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")
	if err := errors.Join(os.WriteFile(certFile, cert, 0o600), os.WriteFile(keyFile, key, 0o600)); err != nil {
		return nil, err
	}
	port, err := freePort(ctx)
	if err != nil {
		return nil, err
	}

	s := &apiServer{port: port, admin: &rest.Config{
		Host:            "https://" + address(port),
		TLSClientConfig: rest.TLSClientConfig{CAData: cert, CertData: cert, KeyData: key},
		QPS:             -1, // no throttling in the client
	}}
	httpClient, err := rest.HTTPClientFor(s.admin)
	if err != nil {
		return nil, err
	}
	s.client, err = client.New(s.admin, client.Options{HTTPClient: httpClient, FieldOwner: "rig"})
	if err != nil {
		return nil, err
	}

	flags = append(flags,
		"--etcd-servers="+r.etcdURL,
		"--etcd-prefix=/"+filepath.Base(dir), // unique, so a name can be used again
		"--bind-address="+loopback,
		"--advertise-address="+loopback,
		"--endpoint-reconciler-type=none", // Endpoints cannot hold a loopback address
		"--secure-port="+strconv.Itoa(port),
		"--tls-cert-file="+certFile,
		"--tls-private-key-file="+keyFile,
		"--client-ca-file="+certFile,
		"--authorization-mode=RBAC",
		"--service-account-issuer="+s.admin.Host,
		"--service-account-key-file="+certFile,
		"--service-account-signing-key-file="+keyFile,
		"--service-cluster-ip-range=10.96.0.0/24",
		// Both rely on controllers that do not run.
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
	)
	s.start = func(ctx context.Context) error {
		s.process = r.spawn(name+"-apiserver", r.inputs.apiServer, flags...)
		return s.awaitReady(ctx, httpClient, s.admin.Host+"/readyz")
	}
	if err := s.start(ctx); err != nil {
		return nil, errors.Join(err, s.stop())
	}
	return s, nil
}

func (s *apiServer) restart(t testing.TB) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), waitTimeout)
	defer cancel()
	must(t, s.stop())
	must(t, s.start(ctx))
}
