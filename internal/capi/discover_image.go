package capi

import (
	"cmp"
	"context"
	"sync"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/machineimage"
	"slipway/internal/safely"
)

const (
	imageWait    = 2 * time.Second  // how long a listing waits for templates that it has not read yet
	imageTimeout = 30 * time.Second // for one read
	imageRetry   = 30 * time.Second // after an outage
	imageRefresh = 5 * time.Minute  // for an object that can be edited, is missing or is denied
	imageReaders = 4

	maxImage   = 1000 // as in a request
	maxSystems = 8
)

// GroupTemplates says which object pins the image of each group in a listing.
type GroupTemplates map[*fleet.Group]Template

// imageKey changes with the group's version and machine template, since an edit of an object that is not immutable comes with one of them.
type imageKey struct {
	Template
	version, machineTemplate string
}

type cachedImage struct {
	image, problem string
	expires        time.Time // zero for a template, which is immutable
	unread         bool
}

// imageCache holds the image that each group's template pins. Slipway's roles allow no watch on templates, so it reads each once.
type imageCache struct {
	fields   machineimage.Kinds
	template func(context.Context, Template) (template, error)
	changed  func()
	wake     chan chan struct{} // asks for the reads that are due, and is closed after them

	mu     sync.Mutex
	images map[imageKey]cachedImage
}

func newImageCache(m management, fields machineimage.Kinds, changed func()) *imageCache {
	return &imageCache{fields: fields, template: m.findTemplate, changed: changed, wake: make(chan chan struct{}, 1)}
}

// describe sets each group's image. A slow read delays it only by imageWait, and causes another listing once it is over.
func (c *imageCache) describe(ctx context.Context, templates GroupTemplates) {
	keyOf := func(g *fleet.Group) imageKey { return imageKey{templates[g], g.Version, g.Template} }
	wanted, anyNew := make(map[imageKey]cachedImage, len(templates)), false
	c.mu.Lock()
	for g := range templates {
		image, known := c.images[keyOf(g)]
		if !known {
			image, anyNew = cachedImage{problem: "its template has not been read yet", unread: true}, true
		}
		wanted[keyOf(g)] = image
	}
	c.images = wanted
	c.mu.Unlock()

	if anyNew {
		c.awaitReads(ctx)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for g := range templates {
		image := c.images[keyOf(g)]
		g.Image, g.ImageProblem = image.image, image.problem
	}
}

func (c *imageCache) awaitReads(ctx context.Context) {
	done := make(chan struct{})
	select {
	case c.wake <- done:
	default:
		return // reads are queued already, behind slow ones
	}
	select {
	case <-done:
	case <-time.After(imageWait):
	case <-ctx.Done():
	}
}

// run makes the reads, until ctx ends.
func (c *imageCache) run(ctx context.Context) {
	tick := time.NewTicker(imageRetry)
	defer tick.Stop()
	for {
		select {
		case done := <-c.wake:
			c.refresh(ctx, time.Now())
			close(done)
		case now := <-tick.C:
			c.refresh(ctx, now)
		case <-ctx.Done():
			return
		}
	}
}

// refresh reads each image that is new or has expired.
func (c *imageCache) refresh(ctx context.Context, now time.Time) {
	c.mu.Lock()
	due := make(chan imageKey, len(c.images))
	for key, image := range c.images {
		if image.unread || !image.expires.IsZero() && !now.Before(image.expires) {
			due <- key
		}
	}
	c.mu.Unlock()
	close(due)

	var readers sync.WaitGroup
	for range imageReaders {
		readers.Go(func() {
			for key := range due {
				c.store(key, c.read(ctx, key.Template, now))
			}
		})
	}
	readers.Wait()
}

func (c *imageCache) store(key imageKey, fresh cachedImage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	old, wanted := c.images[key]
	if !wanted {
		return
	}
	if c.images[key] = fresh; fresh.image != old.image || fresh.problem != old.problem {
		c.changed()
	}
}

func (c *imageCache) read(ctx context.Context, t Template, now time.Time) (found cachedImage) {
	field, known := c.fields.Of(t.APIGroup, t.Kind)
	if !known {
		return cachedImage{problem: t.String() + " " + unknownProvider}
	}
	ctx, cancel := context.WithTimeout(ctx, imageTimeout)
	defer cancel()
	var pin machineimage.Pin
	err := safely.Run(func() (err error) {
		var object template
		if field.Settable() {
			object, err = c.template(ctx, t)
		}
		pin = field.Read(object.document())
		return err
	})
	if err != nil || !t.isTemplate() {
		found.expires = now.Add(imageRefresh)
	}
	switch code := fault.CodeOf(err); {
	case code == fault.NotFound:
		found.problem = t.String() + " does not exist"
	case code == fault.Refused:
		found.problem = t.String() + " may not be read: " + fault.MessageOf(err)
	case err != nil:
		found.problem, found.expires = t.String()+" could not be read: "+fault.MessageOf(err), now.Add(imageRetry)
	case pin.Image == "":
		found.problem = whyNoImage(t, pin)
	case display.HasCredential(pin.Image):
		found.problem = t.String() + " pins a URL with a credential in it"
	default:
		found.image = display.Shorten(display.OneLine(pin.Image), maxImage)
	}
	return found
}

const unknownProvider = "is of a provider that Slipway does not know"

// whyNoImage says, as a clause, why a template shows no pinned image.
func whyNoImage(t Template, pin machineimage.Pin) string {
	return t.String() + " " + cmp.Or(pin.Unknown, pin.Assumed, "pins no image, so one is looked up by the version")
}

// systems returns what the group's machines run, each once and sorted.
func (g group) systems() []fleet.NodeInfo {
	var reported []fleet.NodeInfo
	for i, m := range g.machines {
		if i == 0 || m.Status.NodeInfo != g.machines[i-1].Status.NodeInfo { // most are alike, and making them safe to display is slow
			reported = append(reported, m.Status.NodeInfo.System())
		}
	}
	systems := fleet.DistinctSystems(reported)
	return systems[:min(len(systems), maxSystems)]
}
