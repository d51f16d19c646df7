//go:build e2e

package rig

import (
	"bytes"
	"context"
	"embed"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"text/template"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

//go:embed manifests
var manifests embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"base64": base64.StdEncoding.EncodeToString,
	"list":   func(items ...string) []string { return items },
}).ParseFS(manifests, "manifests/*.yaml"))

// values are what a cluster's manifests are rendered from.
type values struct {
	ClusterSpec
	Group                 string // the workers that are being rendered
	Port                  int
	EtcdEndpoints         []string
	Kubeconfig, Cert, Key []byte
}

func applyTemplate(ctx context.Context, c client.Client, name string, data any) error {
	var manifest bytes.Buffer
	if err := templates.ExecuteTemplate(&manifest, name, data); err != nil {
		return err
	}
	return apply(ctx, c, manifest.Bytes())
}

// apply applies each YAML document on the server, which makes it safe to
// repeat and to race.
func apply(ctx context.Context, c client.Client, manifest []byte) error {
	documents := yaml.NewYAMLToJSONDecoder(bytes.NewReader(manifest))
	for {
		var obj unstructured.Unstructured
		switch err := documents.Decode(&obj.Object); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("parse the manifest: %w", err)
		case len(obj.Object) == 0: // nothing but comments
			continue
		}
		if err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(&obj), client.ForceOwnership); err != nil {
			return fmt.Errorf("apply %s %s: %w", obj.GetKind(), obj.GetName(), err)
		}
	}
}
