package aws

import (
	"sync/atomic"
	"testing"

	"slipway/internal/fault"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
	"slipway/internal/vpc"
)

func TestATagIsRemovedOnlyWhereItHasTheValue(t *testing.T) {
	w := newWorld(t)
	network := w.home.AddVPC(awssim.VPCSpec{})
	on := []string{network.PublicSubnets[0], network.CallsGroup}
	testkit.Check(w.cloud.WriteTags(t.Context(), home, vpc.TagWrite{Resources: on, Tags: vpc.Tags{"a": "ours", "b": "theirs", "c": "theirs"}}))
	testkit.Check(w.cloud.WriteTags(t.Context(), home, vpc.TagWrite{Resources: on, Tags: vpc.Tags{"a": "ours", "b": "ours", "c": ""}, Delete: true}))
	equal(t, "tags", network.AllTags()[network.CallsGroup], map[string]string{"NodeType": "calls", "b": "theirs", "c": "theirs"})
	equal(t, "calls", w.newCalls(), map[string]int{"ec2:CreateTags": 1, "ec2:DeleteTags": 1})
}

func TestAnEmptyWriteIsNeverSent(t *testing.T) {
	w := newWorld(t)
	id := w.home.AddVPC(awssim.VPCSpec{}).ID
	for _, write := range []vpc.TagWrite{{Resources: []string{id}, Delete: true}, {Tags: vpc.Tags{"a": "b"}}} {
		fails(t, w.cloud.WriteTags(t.Context(), home, write), fault.Invalid)
	}
	equal(t, "calls", len(w.Calls()), 0)
}

func TestADeniedWriteIsRefused(t *testing.T) {
	w := newWorld(t)
	id := w.home.AddVPC(awssim.VPCSpec{}).ID
	w.Deny("ec2:CreateTags", "ec2:DeleteTags")
	for action, remove := range map[string]bool{"ec2:CreateTags": false, "ec2:DeleteTags": true} {
		err := w.cloud.WriteTags(t.Context(), home, vpc.TagWrite{Resources: []string{id}, Tags: vpc.Tags{"a": "b"}, Delete: remove})
		fails(t, err, fault.Refused, id, "default/eu-west-1", "IAM denies "+action)
	}
}

func TestAWriteIsRefusedOnlyIfNoTryCanHaveLanded(t *testing.T) {
	w := newWorld(t)
	w.allowAttempts(2)
	network := w.home.AddVPC(awssim.VPCSpec{})
	write := vpc.TagWrite{Resources: []string{network.ID}, Tags: vpc.Tags{"a": "b"}}
	var tried atomic.Bool
	w.Intercept(func(awssim.Call) awssim.Outcome {
		if tried.Swap(true) {
			w.Deny("ec2:CreateTags")
		}
		return awssim.LoseReply
	})
	fails(t, w.cloud.WriteTags(t.Context(), home, write), fault.Unavailable, "IAM denies", "may have gone through")
	equal(t, "the tag", network.AllTags()[network.ID]["a"], "b")

	w.SetThrottle(3) // the first try of the next write
	fails(t, w.cloud.WriteTags(t.Context(), home, write), fault.Refused, "IAM denies")
	equal(t, "tries", len(w.Calls()), 4)
}
