package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ssm"
)

// HasParameter reports whether SSM has a parameter. Refused means that it cannot be asked.
func (r Region) HasParameter(ctx context.Context, name string) (bool, error) {
	_, err := ssm.NewFromConfig(r.optionalSettings()).GetParameter(ctx, &ssm.GetParameterInput{Name: &name})
	if codeOf(err) == "ParameterNotFound" {
		return false, nil
	}
	return err == nil, r.explainOptional(err, "read an SSM parameter")
}
