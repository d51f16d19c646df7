package kube

import (
	"bytes"
	"cmp"
	"regexp"

	"go.yaml.in/yaml/v3"

	"slipway/internal/fleet"
)

// These match the YAML parser's fixed messages. Its others can quote the input.
var (
	syntaxError   = regexp.MustCompile(`^(?:error converting YAML to JSON: )?yaml: (?:line (\d+): (.*)|(exceeded max depth .*|found character .*))$`)
	encodingError = regexp.MustCompile(`control characters are not allowed|UTF-(8|16)`)
)

func explainYAML(err error) error {
	if match := syntaxError.FindStringSubmatch(err.Error()); match != nil {
		// The parser gives no number for the first line.
		return invalid("the kubeconfig is not valid YAML: line %s: %s", cmp.Or(match[1], "1"), cmp.Or(match[2], match[3]))
	}
	if encodingError.MatchString(err.Error()) {
		return invalid("the kubeconfig has bytes that are not text: save it as UTF-8")
	}
	return invalid("this is not a kubeconfig: expected YAML with lists of clusters, users and contexts (if it is base64, decode it first)")
}

// checkAliases refuses YAML whose aliases expand past the size limit. The parser
// bounds the number of values but not their length, so a small file could fill all memory.
func checkAliases(text []byte) error {
	if !bytes.Contains(text, []byte("*")) {
		return nil
	}
	var root yaml.Node
	if err := yaml.Unmarshal(text, &root); err != nil {
		return explainYAML(err)
	}
	const perValue = 16 // roughly what a value costs beyond its text
	size := 0
	for todo := []*yaml.Node{&root}; len(todo) > 0; {
		last := len(todo) - 1
		n := todo[last]
		if n.Alias != nil {
			n = n.Alias
		}
		if size += len(n.Value) + perValue*len(n.Content); size > 2*fleet.MaxKubeconfig {
			return invalid("the kubeconfig's YAML aliases expand far past the limit of %d MiB", fleet.MaxKubeconfig>>20)
		}
		todo = append(todo[:last], n.Content...)
	}
	return nil
}
