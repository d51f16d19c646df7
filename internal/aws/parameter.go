package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ssm"
)

// HasParameter reports whether SSM has a parameter. Refused means that it cannot be asked.
func (r Region) HasParameter(ctx context.Context, name string) (exists bool, err error) {
	err = r.optional(ctx, "read an SSM parameter", func(ctx context.Context) error {
		_, err := ssm.NewFromConfig(r.session.settings).GetParameter(ctx, &ssm.GetParameterInput{Name: &name})
		if exists = err == nil; codeOf(err) == "ParameterNotFound" {
			return nil
		}
		return err
	})
	return exists, err
}
