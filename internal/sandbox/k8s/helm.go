package k8s

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/sandbox/sim"
)

// HelmRelease is one revision of a Helm release.
type HelmRelease struct {
	Namespace, Name     string
	Chart, ChartVersion string
	Revision            int    // zero means 1
	Status              string // empty means deployed
	Manifest            string // the rendered YAML
	Values              map[string]string
}

// HelmObject returns one document of a release's manifest. Join several with +.
func HelmObject(apiVersion, kind, name string) string {
	return fmt.Sprintf("---\n# Source: templates/%s.yaml\napiVersion: %s\nkind: %s\nmetadata:\n  name: %[1]s\n", name, apiVersion, kind)
}

// Secret returns the record that Helm stores. Give it to a server's Recreate.
func (r HelmRelease) Secret() Manifest {
	revision, status := cmp.Or(r.Revision, 1), cmp.Or(r.Status, "deployed")
	record := fmt.Appendf(nil, `{"name":%s,"info":{"status":%q},"chart":{"metadata":{"name":%s,"version":%s}},"config":%s,"manifest":%s,"version":%d,"namespace":%s}`,
		sim.Encode(r.Name), status, sim.Encode(r.Chart), sim.Encode(r.ChartVersion), sim.Encode(r.Values), sim.Encode(r.Manifest), revision, sim.Encode(r.Namespace))
	return Manifest{Body: "{}", Object: Object{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: KindSecret},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: r.Namespace, Name: fmt.Sprintf("sh.helm.release.v1.%s.v%d", r.Name, revision),
			Labels: map[string]string{"owner": "helm", "name": r.Name, "status": status, "version": strconv.Itoa(revision)},
		},
		Type: "helm.sh/release.v1",
		Data: map[string][]byte{"release": PackHelm(record)},
	}}
}

// PackHelm compresses and encodes a record as Helm does.
func PackHelm(record []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	sim.Must(w.Write(record))
	return base64.StdEncoding.AppendEncode(nil, sim.Must(&packed, w.Close()).Bytes())
}
