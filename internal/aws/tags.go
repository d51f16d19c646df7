package aws

import (
	"context"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/vpc"
)

// WriteTags makes one call of CreateTags or DeleteTags.
func (c *Cloud) WriteTags(ctx context.Context, scope fleet.Scope, w vpc.TagWrite) error {
	// Given no tags, DeleteTags removes them all.
	if len(w.Tags) == 0 || len(w.Resources) == 0 {
		return fault.Errorf(fault.Invalid, "a write of tags in %s must name its tags and its resources", scope)
	}
	s, err := c.session(ctx, scope)
	if err != nil {
		return err
	}
	var tags []types.Tag
	for _, key := range slices.Sorted(maps.Keys(w.Tags)) {
		// Even an empty value is sent: without one, DeleteTags removes the tag whoever wrote it.
		tags = append(tags, types.Tag{Key: &key, Value: new(w.Tags[key])})
	}

	attempts := &retryTracker{Retryer: s.settings.Retryer()}
	client := ec2.NewFromConfig(s.settings, func(o *ec2.Options) { o.Retryer = attempts })
	task := "tag "
	if w.Delete {
		task = "remove tags from "
		_, err = client.DeleteTags(ctx, &ec2.DeleteTagsInput{Resources: w.Resources, Tags: tags})
	} else {
		_, err = client.CreateTags(ctx, &ec2.CreateTagsInput{Resources: w.Resources, Tags: tags})
	}
	return attempts.adjust(s.explain(err, task+display.ListNames(w.Resources)))
}
