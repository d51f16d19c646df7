package capi

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// inImageCache runs a cache on a fake clock. Its listing has one group, whose image is in an object of that kind.
func inImageCache(t *testing.T, kind string, read func(context.Context) (template, error), test func(list func() fleet.Group, changes *atomic.Int32)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		var changes atomic.Int32
		c := newImageCache(management{}, nil, func() { changes.Add(1) })
		c.template = func(ctx context.Context, _ Template) (template, error) { return read(ctx) }
		var running sync.WaitGroup
		running.Go(func() { c.run(t.Context()) })
		t.Cleanup(running.Wait)
		test(func() (g fleet.Group) {
			c.describe(t.Context(), GroupTemplates{&g: {infrastructureGroup, kind, "default", "a"}})
			return g
		}, &changes)
	})
}

func pinning(field, image string) template {
	return template{Spec: map[string]any{"template": map[string]any{field: image, "spec": map[string]any{field: image}}}}
}

// advance moves the fake clock.
func advance(d time.Duration) {
	<-time.After(d)
	synctest.Wait()
}

func TestDiscoveryReadsATemplateOnceAndAPoolNowAndThen(t *testing.T) {
	t.Parallel()
	for kind, want := range map[string]int32{"DockerMachineTemplate": 1, "DockerMachinePool": 2} {
		var reads atomic.Int32
		read := func(context.Context) (template, error) { reads.Add(1); return pinning("customImage", "node:1"), nil }
		inImageCache(t, kind, read, func(list func() fleet.Group, _ *atomic.Int32) {
			for range 8 {
				if g := list(); g.Image != "node:1" || g.ImageProblem != "" {
					t.Errorf("%s: got %+v", kind, g)
				}
				advance(time.Minute)
			}
			if reads.Load() != want {
				t.Errorf("%s was read %d times, want %d", kind, reads.Load(), want)
			}
		})
	}
}

func TestDiscoverySaysWhyItShowsNoImage(t *testing.T) {
	t.Parallel()
	for words, tc := range map[string]struct {
		kind, image string
		err         error
	}{
		"looked up by the version":    {kind: "DockerMachineTemplate"},
		unknownProvider:               {kind: "FakeMachineTemplate"},
		"does not exist":              {kind: "DockerMachineTemplate", err: fault.Errorf(fault.NotFound, "404")},
		"may not be read: 403":        {kind: "DockerMachineTemplate", err: fault.Errorf(fault.Refused, "403")},
		"could not be read: 500":      {kind: "DockerMachineTemplate", err: fault.Errorf(fault.Unavailable, "500")},
		"URL with a credential in it": {kind: "HCloudMachineTemplate", image: "https://me:secret@images.invalid/a"},
	} {
		read := func(context.Context) (template, error) { return pinning("imageURL", tc.image), tc.err }
		inImageCache(t, tc.kind, read, func(list func() fleet.Group, _ *atomic.Int32) {
			if g := list(); g.Image != "" || !strings.Contains(g.ImageProblem, words) || strings.Contains(g.ImageProblem, "secret") {
				t.Errorf("got %+v, want %q", g, words)
			}
		})
	}
}

func TestATemplateThatDoesNotAnswerDelaysAListingOnlyBrieflyAndIsReadAgain(t *testing.T) {
	t.Parallel()
	var reads atomic.Int32
	read := func(ctx context.Context) (template, error) {
		if reads.Add(1) == 1 {
			<-ctx.Done()
		}
		return pinning("customImage", "node:1"), ctx.Err()
	}
	inImageCache(t, "DockerMachineTemplate", read, func(list func() fleet.Group, changes *atomic.Int32) {
		began := time.Now()
		if g := list(); !strings.Contains(g.ImageProblem, "not been read yet") || time.Since(began) > imageWait {
			t.Errorf("got %+v after %s", g, time.Since(began))
		}
		advance(imageTimeout + imageRetry)
		if g := list(); g.Image != "node:1" || changes.Load() == 0 {
			t.Errorf("got %+v after %d changes", g, changes.Load())
		}
	})
}
