//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"slipway/internal/e2e/binary"
	"slipway/internal/testkit"
)

// deploy makes a Deployment that is ready. No controller runs here that would say so.
func deploy(t *testing.T, name string) {
	t.Helper()
	meta := metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": name}}
	testkit.Must(coreclient.NewForConfigOrDie(management.Admin).Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: meta}, metav1.CreateOptions{}))
	deployments := appsclient.NewForConfigOrDie(management.Admin).Deployments(name)
	d := testkit.Must(deployments.Create(t.Context(), &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: meta.Labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: meta, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: name, Image: name}}}},
	}}, metav1.CreateOptions{}))
	d.Status = appsv1.DeploymentStatus{ObservedGeneration: d.Generation, Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: 1, AvailableReplicas: 1}
	testkit.Must(deployments.UpdateStatus(t.Context(), d, metav1.UpdateOptions{}))
}

// endlessSupport returns a config file with which the management cluster's warnings do not depend on the date.
func endlessSupport(t *testing.T) string {
	t.Helper()
	version := testkit.Must(discovery.NewDiscoveryClientForConfigOrDie(management.Admin).ServerVersion())
	path := filepath.Join(t.TempDir(), "config.yaml")
	must(t, os.WriteFile(path, fmt.Appendf(nil, `releases: [{version: "%s.%s", endOfSupport: 2999-01-01}]`, version.Major, version.Minor), 0o600))
	return path
}

func TestImportingBySecretClaimsTheVPCAndWarnsOfBifrostUntilItIsDeployed(t *testing.T) {
	type record struct {
		State                       string
		ProviderMetadataExternal    struct{ HasAWSInfrastructure bool }
		ProvisionerMetadataExternal struct {
			SecretName, VPC string
			Warnings        []string
		}
	}
	moto := management.StartMoto(t)
	vpc := moto.AddVPC(t, "prod")
	tags := func() []map[string]string {
		return []map[string]string{moto.Tags(t, vpc.ID), moto.Tags(t, vpc.PublicSubnet), moto.Tags(t, vpc.PrivateSubnet), moto.Tags(t, vpc.CallsGroup)}
	}
	before := tags()
	moto.PutSecret(t, "kubeconfig-prod", string(slipwayKubeconfig(t)))
	deploy(t, "mattermost-operator")
	deploy(t, "pgbouncer")
	slipway := binary.New(t)
	slipway.Env = append(slipway.Env, moto.Env()...)
	admin := slipway.AdminOf(slipway.Start("serve", "--listen", "127.0.0.1:0", "--config", endlessSupport(t)))

	id := binary.Call[struct{ ID string }](admin, http.StatusCreated, "POST /clusters", `{"name": "prod", "secretName": "kubeconfig-prod", "vpcId": "`+vpc.ID+`"}`).ID
	read := func() record { return binary.Call[record](admin, http.StatusOK, "GET /clusters/"+id+"/metadata", "") }
	got := read()
	if details := got.ProvisionerMetadataExternal; got.State != "stable" || !got.ProviderMetadataExternal.HasAWSInfrastructure ||
		details.SecretName != "kubeconfig-prod" || details.VPC != vpc.ID ||
		!slices.Equal(details.Warnings, []string{"Health Check: failed to find any deployments in namespace bifrost"}) {
		t.Errorf("the record is %+v", got)
	}
	if now := tags(); now[0]["CloudClusterID"] != id || now[0]["Available"] != "false" || now[3]["KubernetesCluster"] != id+"-external-k8s" {
		t.Errorf("the tags are %v", now)
	}

	deploy(t, "bifrost")
	binary.Call[struct{}](admin, http.StatusAccepted, "POST /clusters/"+id+"/refresh", "")
	if !testkit.Eventually(time.Minute, func() bool { return len(read().ProvisionerMetadataExternal.Warnings) == 0 }) {
		t.Errorf("with bifrost deployed, the record is %+v", read())
	}

	binary.Call[struct{}](admin, http.StatusNoContent, "DELETE /clusters/"+id, "")
	if !testkit.Eventually(time.Minute, func() bool { return cmp.Equal(before, tags()) }) {
		t.Errorf("the tags after the removal (-want +got):\n%s", cmp.Diff(before, tags()))
	}
}
