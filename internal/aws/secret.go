package aws

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/input"
)

var secretName = regexp.MustCompile(`^[\w/+=.@!:-]{1,1000}$`)

// Secret returns the kubeconfig in a secret of Secrets Manager, by its name or its ARN.
func (c *Cloud) Secret(ctx context.Context, scope fleet.Scope, name string) (fleet.Kubeconfig, error) {
	name = strings.TrimSpace(name)
	if !secretName.MatchString(name) {
		// The name is not quoted: it may be a kubeconfig that was pasted into the wrong field.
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

// unwrap returns the one value of a key/value secret, or else the whole secret. Its errors quote nothing.
func unwrap(contents []byte) (fleet.Kubeconfig, error) {
	// A kubeconfig that is written as JSON has lists, so it never decodes into this.
	var pairs map[string]string
	if json.Unmarshal(input.Text(contents), &pairs) != nil {
		return contents, nil //nolint:nilerr // it is not a key/value secret
	}
	if len(pairs) != 1 {
		return nil, fmt.Errorf("has %s, but a key/value secret must have only the one that holds the kubeconfig", display.Count(len(pairs), "key"))
	}
	return fleet.Kubeconfig(slices.Collect(maps.Values(pairs))[0]), nil
}
