//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"code.gitea.io/sdk/gitea"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"slipway/internal/e2e/binary"
	"slipway/internal/e2e/rig"
	"slipway/internal/kube"
)

// gitNamespace is where Slipway has only the role slipway-observer.
const gitNamespace = "from-git"

// gitCluster is a cluster that Flux creates from a Kustomize folder in a repository of its own.
type gitCluster struct {
	*rig.Cluster
	t          *testing.T
	name       string
	repository *rig.GiteaRepository
	folder     string            // with its final slash
	resources  string            // the items of the kustomization's list
	files      map[string]string // the whole repository, once the cluster exists
}

func newGitCluster(t *testing.T, spec rig.ClusterSpec) *gitCluster {
	t.Helper()
	management.Bind(t, slipwayUser, "slipway-observer", gitNamespace)
	c := &gitCluster{t: t, name: spec.Name, repository: forge.CreateRepository(t, nil), folder: "clusters/" + spec.Name + "/"}
	spec.Namespace, spec.Commit = gitNamespace, c.commit
	c.Cluster = management.NewCluster(t, spec)
	c.files = c.readFiles()
	return c
}

func fileOf(kind, name string) string { return name + "." + strings.ToLower(kind) + ".yaml" }

// commit gives each object a file. The folder archive has them too, so only Flux's path tells which to edit.
func (c *gitCluster) commit(manifest []byte) {
	first, files := c.resources == "", map[string]string{}
	for _, document := range strings.Split(string(manifest), "\n---\n")[1:] {
		var object metav1.PartialObjectMetadata
		must(c.t, yaml.Unmarshal([]byte(document), &object))
		file := fileOf(object.Kind, object.Name)
		files[c.folder+file] = strings.TrimSpace(document) + "\n"
		files["archive/"+file] = files[c.folder+file]
		c.resources += "- " + file + "\n"
	}
	files[c.folder+"kustomization.yaml"] = "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n\n# In the order of creation.\nresources:\n" + c.resources
	c.repository.Commit(c.t, "Add to the cluster", files)
	if first {
		management.Sync(c.t, c.name, rig.Folder{URL: c.repository.CloneURL, Path: "./" + c.folder})
	}
}

func (c *gitCluster) readFiles() map[string]string {
	c.t.Helper()
	tree, _, err := forge.Person.GetTrees(rig.GiteaPerson, c.repository.Name, gitea.ListTreeOptions{Ref: rig.GiteaBranch, Recursive: true})
	must(c.t, err)
	files := map[string]string{}
	for _, entry := range tree.Entries {
		if entry.Type == "blob" {
			files[entry.Path] = c.repository.File(c.t, rig.GiteaBranch, entry.Path)
		}
	}
	return files
}

// operator starts a Slipway whose config has the repository, with one more setting.
func (c *gitCluster) operator(kubeconfig []byte, setting string) *operator {
	c.t.Helper()
	config := filepath.Join(c.t.TempDir(), "slipway.yaml")
	must(c.t, os.WriteFile(config, fmt.Appendf(nil, "repositories:\n- name: fleet\n  type: gitea\n  url: %s\n  tokenFromEnv: GITEA_TOKEN\n  %s\n", c.repository.URL, setting), 0o600))
	slipway := binary.New(c.t)
	slipway.Env = append(slipway.Env, "GITEA_TOKEN="+c.repository.Token)
	return operatorOf(slipway, kubeconfig, c.name, "--config", config)
}

// machines describes each Machine by its group and its kubelet's version, in order. It says more of one that is not simply healthy.
func (c *gitCluster) machines(ctx context.Context) (described []string) {
	list, err := asAdmin("cluster.x-k8s.io/v1beta2", "Machine", gitNamespace).List(ctx, metav1.ListOptions{LabelSelector: "cluster.x-k8s.io/cluster-name=" + c.name})
	if err != nil {
		return []string{err.Error()}
	}
	for _, m := range list.Items {
		machine := kube.Document(m.Object)
		text := cmp.Or(m.GetLabels()["pool"], rig.ControlPlane) + " " + machine.Get("status.nodeInfo.kubeletVersion")
		if phase := machine.Get("status.phase"); phase != "Running" || m.GetDeletionTimestamp() != nil {
			text += " " + phase
		}
		described = append(described, text)
	}
	return slices.Sorted(slices.Values(described))
}
