package fluxsim

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	forgesim "slipway/internal/sandbox/forge"
	"slipway/internal/sandbox/k8s"
)

const kustomizationFile = "kustomization.yaml"

// build returns the objects of a file or a folder. Of a kustomization.yaml it obeys only the resources.
func build(files forgesim.Files, name string) (objects []*unstructured.Unstructured, err error) {
	if text, isFile := files[name]; isFile {
		return decode(text)
	}
	resources, err := resourcesOf(files, name)
	if err != nil {
		return nil, err
	}
	for _, resource := range resources {
		found, err := build(files, path.Join(name, resource))
		if err != nil {
			return nil, fmt.Errorf("accumulating resources from '%s': %w", resource, err)
		}
		for _, o := range found {
			if slices.ContainsFunc(objects, func(other *unstructured.Unstructured) bool { return keyOf(other) == keyOf(o) }) {
				return nil, fmt.Errorf("may not add resource with an already registered id: %s", nameOf(o))
			}
			objects = append(objects, o)
		}
	}
	return objects, nil
}

// resourcesOf a folder without a kustomization.yaml are its YAML files and its folders, since Flux generates one that lists them.
func resourcesOf(files forgesim.Files, folder string) (resources []string, err error) {
	if text, found := files[path.Join(folder, kustomizationFile)]; found {
		var listed struct{ Resources []string }
		err := yaml.Unmarshal([]byte(text), &listed)
		return listed.Resources, err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if below, inside := strings.CutPrefix(name, folder+"/"); (inside || folder == ".") && slices.Contains([]string{".yaml", ".yml"}, path.Ext(name)) {
			first, _, _ := strings.Cut(below, "/")
			resources = append(resources, first)
		}
	}
	if resources == nil {
		return nil, errNoPath
	}
	return slices.Compact(resources), nil
}

var errNoPath = errors.New("no such file or directory")

func decode(text string) (objects []*unstructured.Unstructured, err error) {
	documents := yaml.NewYAMLToJSONDecoder(strings.NewReader(text))
	for {
		var o *unstructured.Unstructured // an empty document leaves it nil
		switch err := documents.Decode(&o); {
		case errors.Is(err, io.EOF):
			return objects, nil
		case err != nil:
			return nil, err
		case o != nil:
			objects = append(objects, o)
		}
	}
}

func keyOf(o *unstructured.Unstructured) k8s.Key {
	return k8s.Key{Kind: k8s.StoredKind(o.GroupVersionKind()), Namespace: o.GetNamespace(), Name: o.GetName()}
}

// nameOf names an object as Flux's messages do.
func nameOf(o *unstructured.Unstructured) string {
	return path.Join(o.GetKind(), o.GetNamespace(), o.GetName())
}
