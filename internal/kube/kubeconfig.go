// Package kube talks to Kubernetes API servers: it reads kubeconfigs, builds
// clients, watches objects, and runs the checks that apply to every cluster.
package kube

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/input"
)

// load decodes a kubeconfig as kubectl does. It reads no file and runs no program, and its errors quote no value.
func load(data fleet.Kubeconfig) (*clientcmdapi.Config, error) {
	if len(data) > fleet.MaxKubeconfig {
		return nil, fault.Errorf(fault.TooLarge, "the kubeconfig is larger than the limit of %d MiB", fleet.MaxKubeconfig>>20)
	}
	text := input.Text(data)
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, invalid("the kubeconfig is empty")
	}
	var root yaml.Node
	if err := yaml.Unmarshal(text, &root); err != nil {
		return nil, invalid("the kubeconfig is not valid YAML: %s", input.SyntaxError(err))
	}
	if expandsTooFar(&root) {
		return nil, invalid("the kubeconfig's YAML aliases expand far past the limit of %d MiB", fleet.MaxKubeconfig>>20)
	}
	if joinWrappedData(&root) {
		text, _ = yaml.Marshal(&root) // it was just parsed
	}
	file, err := clientcmd.Load(text)
	if err != nil {
		return nil, explainLoad(err)
	}
	if len(file.Contexts) == 0 {
		return nil, invalid("the kubeconfig has no context")
	}
	return file, nil
}

// expandsTooFar reports whether a document's aliases take it far past the size limit. The parser
// bounds the number of values but not their length, so a small file could fill all memory.
func expandsTooFar(root *yaml.Node) bool {
	const perValue = 16 // roughly what a value costs beyond its text
	size := 0
	for todo := []*yaml.Node{root}; len(todo) > 0; {
		last := len(todo) - 1
		n := todo[last]
		if n.Alias != nil {
			n = n.Alias
		}
		if size += len(n.Value) + perValue*len(n.Content); size > 2*fleet.MaxKubeconfig {
			return true
		}
		todo = append(todo[:last], n.Content...)
	}
	return false
}

// joinWrappedData removes the spaces that wrapped lines leave in base64, and reports whether there were any.
// clientcmd refuses them, but kubeconfigs that the first release stored may have them.
func joinWrappedData(n *yaml.Node) (changed bool) {
	for i, child := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 1 && strings.HasSuffix(n.Content[i-1].Value, "-data") && strings.ContainsFunc(child.Value, unicode.IsSpace) {
			child.Value, changed = strings.Join(strings.Fields(child.Value), ""), true
		}
		changed = joinWrappedData(child) || changed
	}
	return changed
}

// shapes names the types of a kubeconfig's fields for someone who does not read Go.
var shapes = map[reflect.Kind]string{
	reflect.String: "text",
	reflect.Bool:   "true or false",
	reflect.Slice:  "a list",
	reflect.Struct: "a set of fields",
	reflect.Map:    "a set of fields",
}

// explainLoad replaces clientcmd's errors, which can quote the credentials that it failed on.
func explainLoad(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return invalid("in the kubeconfig, %s must be %s", display.Sanitize(wrong.Field), shapes[wrong.Type.Kind()])
	}
	if _, ok := errors.AsType[base64.CorruptInputError](err); ok {
		return invalid("a certificate-authority-data, client-certificate-data or client-key-data in the kubeconfig is not valid base64")
	}
	return invalid("this is not a kubeconfig that kubectl can read: expected YAML with lists of clusters, users and contexts, " +
		"and no name twice in a list (if it is base64, decode it first)")
}

func invalid(format string, args ...any) error {
	return fault.Errorf(fault.Invalid, format, args...)
}
