package main

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"slipway/handlers/api"
	"slipway/internal/testkit"
)

const twoContexts = `
current-context: other
contexts:
- {name: lab, context: {cluster: lab, user: lab}}
- {name: other, context: {cluster: other, user: other}}
clusters:
- {name: lab, cluster: {server: %q, certificate-authority: files/ca}}
- {name: other, cluster: {server: "https://other.invalid", certificate-authority: missing}}
users:
- {name: lab, user: {%s}}
- {name: other, user: {token: dummy-other}}
`

func TestImportInlinesTheFilesOfALocalKubeconfig(t *testing.T) {
	t.Parallel()
	m := newTeam(t)
	lab := testkit.Must(clientcmd.Load(m.simulation.AddStandalone("lab", "v1.33.5", 1).Kubeconfig()))
	home := t.TempDir()
	fileWith(home, ".kube/files/ca", string(lab.Clusters["lab"].CertificateAuthorityData))
	fileWith(home, ".kube/files/token", lab.AuthInfos["lab"].Token+"\n")
	file := fileWith(home, ".kube/config", fmt.Sprintf(twoContexts, lab.Clusters["lab"].Server, "tokenFile: files/token"))

	wantTexts(t, m.admin.with("HOME", home).do("cluster import lab --context lab --dry-run").succeeds(t), "v1.33.5", "Nothing was stored")
	admin := m.admin.with("KUBECONFIG", filepath.Join(home, "absent")+string(filepath.ListSeparator)+file)
	c := decoded[api.Cluster](t, admin.do("cluster import lab --context lab --label env=dev --label team=shop --utilities="))
	if c.Version != "v1.33.5" || len(c.Labels) != 2 || c.Utilities == nil {
		t.Errorf("it imported %+v", c)
	}
	admin.do("cluster import again --context lab").start(t).exits(5, "lab")
}

func TestImportSendsTheChosenContextAlone(t *testing.T) {
	t.Parallel()
	bodies := make(chan []byte, 1)
	server := standIn(t, func(w http.ResponseWriter, r *http.Request) {
		bodies <- testkit.Must(io.ReadAll(r.Body))
		fmt.Fprint(w, "{}")
	})
	dir := t.TempDir()
	for _, name := range []string{"ca", "cert", "key"} {
		fileWith(dir, "files/"+name, "dummy "+name)
	}
	fileWith(dir, "missing", "dummy")
	file := fileWith(dir, "config", fmt.Sprintf(twoContexts, "https://lab.invalid", "client-certificate: files/cert, client-key: files/key"))
	remoteAt(server, "dummy").do("cluster import lab --context lab --kubeconfig", file).succeeds(t)

	var sent api.ImportRequest
	testkit.Check(json.Unmarshal(<-bodies, &sent))
	for field, name := range map[string]string{"certificate-authority": "ca", "client-certificate": "cert", "client-key": "key"} {
		wantTexts(t, sent.Kubeconfig, field+"-data: "+base64.StdEncoding.EncodeToString([]byte("dummy "+name)))
	}
	if strings.Contains(sent.Kubeconfig, "other") || strings.Contains(sent.Kubeconfig, "files/") {
		t.Errorf("it sent:\n%s", sent.Kubeconfig)
	}
}

func TestABadKubeconfigIsNeitherSentNorQuoted(t *testing.T) {
	t.Parallel()
	server := standIn(t, func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") })
	dir := t.TempDir()
	fileWith(dir, "files/ca", "dummy")
	fileWith(dir, "missing", "dummy")
	good := fmt.Sprintf(twoContexts, "https://lab.invalid", "client-key: dummy-secret")
	for _, c := range []struct{ text, flags, cause string }{
		{"", "", "there is no context"},
		{"users: [{name: a, user: {token: dummy-secret}}, {name: a, user: {token: dummy-secret}}]", "", "cannot read"},
		{"kind: dummy-secret", "", "cannot read"},
		{good, "--context lab", "no such file"},
		{good, "--context prod", "among lab and other"},
		{good, "--context=", "--context is empty"},
		{good, "--eks-name lab", "choose one"},
		{good, "--label env", "KEY=VALUE"},
		{strings.Replace(good, "current-context: other", "", 1), "", "no current context"},
	} {
		output := remoteAt(server, "dummy").do("cluster import lab "+c.flags, "--kubeconfig", fileWith(dir, "config", c.text)).start(t).exits(1, c.cause)
		if strings.Contains(output, "dummy-secret") {
			t.Errorf("a credential is in %q", output)
		}
	}
	remoteAt(server, "dummy").do("cluster import lab --kubeconfig", filepath.Join(dir, "absent")).start(t).exits(1, "does not exist")
}
