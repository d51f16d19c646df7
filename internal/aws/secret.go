package aws

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

var secretName = regexp.MustCompile(`^[\w/+=.@!:-]{1,1000}$`)

// Secret returns the kubeconfig in a secret of Secrets Manager, by its name or its ARN.
func (c *Cloud) Secret(ctx context.Context, scope fleet.Scope, name string) (fleet.Kubeconfig, error) {
	name = strings.TrimSpace(name)
	if !secretName.MatchString(name) {
		// It is not repeated: it may be a kubeconfig that was pasted into the wrong field.
		return nil, fault.Errorf(fault.Invalid, "a secret is named by its ARN, or by a name of letters, digits and / _ + = . @ -")
	}
	if strings.HasPrefix(name, "arn:") {
		parsed, err := arn.Parse(name)
		if err != nil || parsed.Service != "secretsmanager" || parsed.Region == "" {
			return nil, fault.Errorf(fault.Invalid, "%q is not the ARN of a secret in Secrets Manager", display.Sanitize(name))
		}
		scope.Region = parsed.Region
	}
	s, err := c.session(ctx, scope)
	if err != nil {
		return nil, err
	}

	secret := fmt.Sprintf("the secret %q", display.Sanitize(name))
	out, err := secretsmanager.NewFromConfig(s.settings).GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: &name})
	switch {
	case codeOf(err) == "ResourceNotFoundException":
		return nil, fault.Errorf(fault.Invalid, "%s does not exist in %s, or has no value", secret, s.scope)
	case codeOf(err) == "InvalidRequestException":
		return nil, fault.Errorf(fault.Invalid, "%s in %s is scheduled for deletion", secret, s.scope)
	case err != nil:
		return nil, s.explain(err, "read "+secret)
	}
	contents := out.SecretBinary
	if out.SecretString != nil {
		contents = []byte(*out.SecretString)
	}
	kubeconfig, err := unwrap(contents)
	if err != nil {
		return nil, fault.Errorf(fault.Invalid, "%s in %s %s", secret, s.scope, err)
	}
	return kubeconfig, nil
}

// unwrap takes the kubeconfig out of a secret's contents. Its errors end a sentence about the secret, and quote none of it.
func unwrap(contents []byte) (fleet.Kubeconfig, error) {
	// Windows writes files with a byte-order mark, and PowerShell writes them in UTF-16.
	contents, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), contents)
	if err != nil || len(bytes.TrimSpace(contents)) == 0 {
		return nil, errors.New("holds no text")
	}
	pairs, ok := keyValues(contents)
	if !ok {
		return contents, nil
	}
	if len(pairs) != 1 {
		return nil, fmt.Errorf("has %s, but a key/value secret must have only the one that holds the kubeconfig", display.Count(len(pairs), "key"))
	}
	var value string
	for _, only := range pairs {
		err = json.Unmarshal(only, &value)
	}
	if err != nil || strings.TrimSpace(value) == "" {
		return nil, errors.New("has one key, whose value holds no text")
	}
	return withLineBreaks(strings.TrimPrefix(value, "\ufeff"))
}

// keyValues returns the pairs of a key/value secret. A kubeconfig that is written as JSON is not one.
func keyValues(contents []byte) (pairs map[string]json.RawMessage, ok bool) {
	err := json.Unmarshal(contents, &pairs)
	return pairs, err == nil && string(pairs["kind"]) != `"Config"` && !bytes.HasPrefix(pairs["clusters"], []byte("["))
}

// withLineBreaks deals with the console's field for a value, which has one line: pasted line breaks
// are lost for good, and a typed \n is stored as those two characters.
func withLineBreaks(value string) (fleet.Kubeconfig, error) {
	line := strings.TrimSpace(value)
	switch {
	case strings.Contains(line, "\n"), strings.HasPrefix(line, "{"), !strings.Contains(line, "clusters:"):
		return fleet.Kubeconfig(value), nil
	case strings.Contains(line, `\n`):
		return fleet.Kubeconfig(strings.NewReplacer(`\r\n`, "\n", `\n`, "\n").Replace(line)), nil
	default:
		return nil, errors.New("holds a kubeconfig that has lost its line breaks: store it as plaintext, not as a key and a value")
	}
}
