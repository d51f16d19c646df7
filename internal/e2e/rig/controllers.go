//go:build e2e

package rig

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"

	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// controller is one of the upstream Cluster API managers.
type controller struct {
	name   string // of its binary
	config string // the folder of its manifests, within the module
}

// controllers is in the order of starting: the others watch the kinds of core,
// and the control plane watches those of bootstrap too.
var controllers = []controller{
	{name: "core", config: "core/config"},
	{name: "bootstrap", config: "bootstrap/kubeadm/config"},
	{name: "controlplane", config: "controlplane/kubeadm/config"},
}

func (r *Rig) startControllers(ctx context.Context) error {
	kubeconfig, err := r.writeKubeconfig("management", r.Admin)
	if err != nil {
		return err
	}
	for _, c := range controllers {
		if err := r.startController(ctx, c, kubeconfig); err != nil {
			return fmt.Errorf("%s controller: %w", c.name, err)
		}
	}
	return nil
}

func (r *Rig) startController(ctx context.Context, c controller, kubeconfig string) error {
	hooks, err := r.installWebhooks(ctx, c)
	if err != nil {
		return err
	}
	if err := r.installCRDs(c, hooks); err != nil {
		return err
	}
	healthPort, err := freePort(ctx)
	if err != nil {
		return err
	}
	p := r.spawn(c.name, filepath.Join(r.inputs.controllers, c.name),
		"--kubeconfig="+kubeconfig,
		"--webhook-port="+strconv.Itoa(hooks.LocalServingPort),
		"--webhook-cert-dir="+hooks.LocalServingCertDir,
		"--health-addr="+address(healthPort),
		"--diagnostics-address=0",
		"--feature-gates=ClusterTopology=true",
		"--skip-crd-migration-phases=StorageVersionMigration,CleanupManagedFields",
	)
	r.processes = append(r.processes, p)
	return p.awaitReady(ctx, http.DefaultClient, "http://"+address(healthPort)+"/readyz")
}

// installWebhooks registers the controller's admission webhooks at a loopback
// port, and says where and with what certificate the controller must serve.
func (r *Rig) installWebhooks(ctx context.Context, c controller) (envtest.WebhookInstallOptions, error) {
	port, err := freePort(ctx)
	if err != nil {
		return envtest.WebhookInstallOptions{}, err
	}
	hooks := envtest.WebhookInstallOptions{
		Paths:            []string{filepath.Join(r.inputs.manifests, c.config, "webhook", "manifests.yaml")},
		LocalServingHost: loopback,
		LocalServingPort: port,
		// The Go types are not at hand, so convert every kind.
		IgnoreSchemeConvertible: true,
		MaxTime:                 waitTimeout,
	}
	if err := hooks.PrepWithoutInstalling(); err != nil {
		return hooks, err
	}
	// Move the certificate to where Stop removes it.
	certDir := filepath.Join(r.stateDir, c.name)
	if err := os.Rename(hooks.LocalServingCertDir, certDir); err != nil {
		return hooks, err
	}
	hooks.LocalServingCertDir = certDir

	// The three controllers use the same names until kustomize adds a prefix.
	for _, h := range hooks.MutatingWebhooks {
		h.Name = c.name + "-" + h.Name
	}
	for _, h := range hooks.ValidatingWebhooks {
		h.Name = c.name + "-" + h.Name
	}
	err = hooks.Install(r.Admin)
	return hooks, err
}

func (r *Rig) installCRDs(c controller, hooks envtest.WebhookInstallOptions) error {
	files := envtest.CRDInstallOptions{
		Paths:              []string{filepath.Join(r.inputs.manifests, c.config, "crd", "bases")},
		ErrorIfPathMissing: true,
	}
	if err := envtest.ReadCRDFiles(&files); err != nil {
		return err
	}
	// Core finds the version of a referenced kind by these contract labels,
	// which kustomize adds in a release.
	for _, crd := range files.CRDs {
		crd.Labels = map[string]string{"cluster.x-k8s.io/v1beta1": "v1beta1", "cluster.x-k8s.io/v1beta2": "v1beta2"}
	}
	_, err := envtest.InstallCRDs(r.Admin, envtest.CRDInstallOptions{CRDs: files.CRDs, WebhookOptions: hooks, MaxTime: waitTimeout})
	return err
}
