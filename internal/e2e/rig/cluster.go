//go:build e2e

package rig

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ClusterSpec describes a workload cluster.
type ClusterSpec struct {
	Name, Version         string
	Namespace             string // empty means "default"
	ControlPlane, Workers int    // replicas
	// Image is the customImage of both machine templates. Its tag is the
	// kubelet's version; without one, a kubelet runs its Machine's version.
	Image string
	// APIServerArgs are the control plane's extraArgs.
	APIServerArgs map[string]string
	// Groups names the MachineDeployments of a cluster without a topology. Empty means only md-0.
	Groups []string
	// Commit, if set, gets the manifests of a cluster without a topology, and must have a tool apply them.
	// It is called for the cluster with its control plane, and then for each group.
	Commit func(manifest []byte)

	// Topology, if set, makes the cluster from the ClusterClass NAME.
	// Image is then the variable "image", and must be set.
	Topology *Topology
	// Etcd, if set, creates the EtcdadmCluster NAME-etcd from the DockerMachineTemplate
	// of that name, and returns its endpoints.
	Etcd func(context.Context) ([]string, error)
}

// Topology describes a cluster that has a ClusterClass. Cluster API names its objects.
type Topology struct {
	Versions []string // all that the class allows
	Groups   []string // each has ClusterSpec.Workers machines
	Deferred string   // the group that has the annotation defer-upgrade, if any
}

// Cluster is a workload cluster under the rig's management.
type Cluster struct {
	// Workload has every right on the cluster's own API server.
	Workload *rest.Config

	spec       ClusterSpec
	rig        *Rig
	server     *apiServer
	management dynamic.Interface
	workload   *workload
	log        eventLog
	held       heldJoins
}

// NewCluster creates a cluster and returns once it has settled. Without a
// topology, it has the KubeadmControlPlane NAME-cp and a MachineDeployment
// NAME-GROUP for each group, each with a DockerMachineTemplate of its own name.
// It is deleted when the test ends.
func (r *Rig) NewCluster(t testing.TB, spec ClusterSpec) *Cluster {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), waitTimeout)
	defer cancel()

	server, err := r.startAPIServer(ctx, spec.Name)
	must(t, err)
	t.Cleanup(func() { must(t, server.stop()) })
	must(t, applyTemplate(ctx, server.client, "workload.yaml", nil))

	management, err := dynamic.NewForConfig(r.Admin)
	must(t, err)
	spec.Namespace = cmp.Or(spec.Namespace, metav1.NamespaceDefault)
	if len(spec.Groups) == 0 {
		spec.Groups = []string{"md-0"}
	}
	c := &Cluster{Workload: server.admin, spec: spec, rig: r, server: server, management: management}
	c.simulate(ctx, t)
	t.Cleanup(func() { must(t, c.remove()) })

	kubeconfig, err := kubeconfigFor(server.admin)
	must(t, err)
	must(t, c.create(ctx, &values{
		ClusterSpec:   spec,
		Port:          server.port,
		EtcdEndpoints: []string{r.etcdURL},
		Kubeconfig:    kubeconfig,
		Cert:          server.admin.CertData,
		Key:           server.admin.KeyData,
	}))
	return c
}

// simulate keeps the log and runs the machines until the test's clean-up. The
// context bounds only the start.
func (c *Cluster) simulate(ctx context.Context, t testing.TB) {
	t.Helper()
	informers := dynamicinformer.NewFilteredDynamicSharedInformerFactory(c.management, 0, c.spec.Namespace, nil)
	p, err := newProvider(c, informers)
	must(t, err)
	must(t, c.record(informers))

	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	var wg sync.WaitGroup
	t.Cleanup(func() {
		stop()
		wg.Wait()
		informers.Shutdown()
	})
	informers.Start(running.Done())
	informers.WaitForCacheSync(ctx.Done())
	must(t, ctx.Err())
	wg.Go(func() { p.run(running, t.Logf) })
}

// remove deletes the cluster, so that later tests do not discover it.
func (c *Cluster) remove() error {
	ctx, cancel := context.WithTimeout(context.Background(), waitTimeout)
	defer cancel()
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		err := c.objects(clusters).Delete(ctx, c.spec.Name, metav1.DeleteOptions{})
		return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
	})
	if err != nil {
		return fmt.Errorf("delete cluster %s: %w", c.spec.Name, err)
	}

	// No garbage collector runs, and Cluster API leaves these to it.
	for _, resource := range []schema.GroupVersionResource{machineTemplates, configTemplates, etcdClusters, secrets} {
		list, err := c.objects(resource).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, obj := range list.Items {
			if !c.owns(&obj) {
				continue
			}
			if err := c.objects(resource).Delete(ctx, obj.GetName(), metav1.DeleteOptions{}); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}

// owns reports whether obj belongs to the cluster. A copy of a template may
// have lost the label, and is then known by the stem of its name.
func (c *Cluster) owns(obj metav1.Object) bool {
	if name, ok := obj.GetLabels()[clusterNameLabel]; ok {
		return name == c.spec.Name
	}
	return strings.HasPrefix(obj.GetName(), c.spec.Name+"-")
}

func (c *Cluster) objects(resource schema.GroupVersionResource) dynamic.ResourceInterface {
	return c.management.Resource(resource).Namespace(c.spec.Namespace)
}
