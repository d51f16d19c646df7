package capi

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/machineimage"
)

// Reimaged describes how a group gets its new image. It is zero if the group keeps its template.
type Reimaged struct {
	Template string      // the name of the one to switch to
	Copy     *fleet.Step // creates it, unless the user did
	Image    string      // what it pins, if that is known and new
}

// Reimage decides which template the machines switch to. Templates are immutable, and a new template name starts the roll.
func (p *Planner) Reimage(m Machines) (Reimaged, error) {
	if m.ownTemplate != "" {
		return p.useTemplate(m)
	}
	c, err := p.choose(m, true)
	if err != nil || len(c.changes) == 0 {
		p.keepsImage(m, c)
		return Reimaged{}, err
	}
	source := m.Template.found(c.from)
	created := source
	created.Name, created.UID = copyName(source, p.target(), newValues(c.changes)), ""
	step := &fleet.Step{Title: "Copy the template of " + m.Name, Object: created, CopyOf: source, Changes: c.changes}
	p.copies[created] = c.next
	p.moves[m.group] = imageMove{from: imageOf(m, source.Name, c.pin), to: imageOf(m, created.Name, c.next)}
	return Reimaged{Template: created.Name, Copy: step, Image: c.image}, nil
}

// choice is the image that a group is to have.
type choice struct {
	from     template
	pin      machineimage.Pin // what the template has now
	image    string           // empty if the request has none for the group
	next     machineimage.Pin // what the template has with that image
	changes  []fleet.Change   // none if the template has that image
	targeted bool             // the catalog has that image for this group by name
	forArch  bool             // the catalog has it for the group's architecture
}

// choose picks the group's own image, or else the default, or else the catalog's. The catalog's image, and the default for a pool,
// apply only to a pinned image that is replaceable. Under a ClusterClass, that means one held in a variable.
func (p *Planner) choose(m Machines, replaceable bool) (c choice, err error) {
	field, known := p.imageFields.Of(m.Template.APIGroup, m.Template.Kind)
	if field.Settable() {
		if c.from, err = p.template(m.Template); fault.CodeOf(err) == fault.NotFound {
			return c, fault.Errorf(fault.Conflict, "%s makes its machines from %s, which does not exist", m.Name, m.Template)
		} else if err != nil {
			return c, err
		}
	}
	c.pin = machineimage.Pin{Unknown: unknownProvider}
	if known {
		c.pin = field.Read(c.from.document())
	}

	image, pinned := m.Image, c.pin.Image != "" && replaceable
	if image == "" && (pinned || !m.pool) { // a pool that looks its image up goes on doing so
		image = strings.TrimSpace(p.Request.Images.Default)
	}
	if image == "" && pinned && p.takesListedImage(m) {
		target := p.Request.Targets[m.group]
		image, c.targeted, c.forArch = p.listedImage(m), target.Image != "" && target.Arch == "", target.Arch != ""
	}
	if image == "" && pinned && m.Moves && p.provider().installsKubelet {
		image = c.pin.Image // it stays, and preflight still checks its name for an old version
	}
	if image == "" && pinned && m.Moves && p.outlook != nil {
		return c.withPlaceholder(), nil
	}
	present := imageOf(m, m.Template.Name, c.pin)
	switch {
	case image == "":
		p.moves[m.group] = imageMove{present, present, p.whyUnpatched(m, c.pin)}
		p.noteUnknownImage(m, c.pin)
		p.choices = append(p.choices, groupChoice{m, c})
		return c, nil
	case c.pin.Unknown != "" || !field.Settable():
		return c, fault.Errorf(fault.Invalid, "Slipway does not know where %s keeps its image, so it cannot set one for %s: it %s. To go on, %s",
			m.Template, m.Name, cmp.Or(c.pin.Unknown, c.pin.Assumed), m.remedy())
	}

	changes, after, err := field.Changes(c.from.document(), image)
	if err != nil {
		return c, fault.Errorf(fault.Invalid, "%q cannot be the image of %s, for %s: %s", display.Sanitize(image), m.Template, m.Name, fault.MessageOf(err))
	}
	c.image, c.next, c.changes = after.Image, after, changes
	p.moves[m.group] = imageMove{from: present, to: imageOf(m, m.Template.Name, after)}
	if url, checksum, _ := strings.Cut(display.OneLine(image), " "); url == c.image && checksum != "" {
		p.noteImage(m, url+" "+checksum) // a repair must name both again
	} else {
		p.noteImage(m, c.image)
	}
	p.choices = append(p.choices, groupChoice{m, c})
	return c, nil
}

// useTemplate switches the machines to a template that the user made.
func (p *Planner) useTemplate(m Machines) (r Reimaged, err error) {
	named := m.Template
	named.Name = m.ownTemplate
	object, err := p.template(named)
	switch {
	case fault.CodeOf(err) == fault.NotFound:
		return r, fault.Errorf(fault.Invalid, "the namespace %s has no %s: the template for %s must exist, and be of the kind that it has now",
			named.Namespace, named, m.Name)
	case fault.CodeOf(err) == fault.Refused:
		return r, fault.Errorf(fault.Refused, "Slipway must be able to get %s, to see that it exists: %s", named, fault.MessageOf(err))
	case err != nil:
		return r, err
	}
	if named != m.Template {
		r.Template, p.templates = named.Name, append(p.templates, named.found(object))
	}

	pin := machineimage.Pin{Assumed: "was named in the request, and Slipway cannot read its image"}
	field, _ := p.imageFields.Of(named.APIGroup, named.Kind)
	if field.Settable() && field.Read(object.document()).Unknown == "" {
		pin = field.Read(object.document())
	}
	// The old template may be gone, which is one reason to name another.
	_, old, err := p.readPin(m.Template)
	if err != nil && fault.CodeOf(err) != fault.NotFound {
		return r, err
	}
	p.moves[m.group] = imageMove{from: imageOf(m, m.Template.Name, old), to: imageOf(m, named.Name, pin)}
	if p.choices = append(p.choices, groupChoice{m, choice{pin: pin}}); pin.Image == "" {
		m.Template = named
		p.noteUnknownImage(m, pin)
		return r, nil
	}
	p.noteImage(m, pin.Image)
	if old.Image == pin.Image {
		p.keepsImage(m, choice{pin: pin, image: pin.Image})
	} else {
		r.Image = pin.Image
	}
	return r, nil
}

// noteImage records an image for preflight to check its name. Etcd's image is exempt without an owner, since those members run no kubelet.
func (p *Planner) noteImage(m Machines, image string) {
	words := strings.Fields(image)
	for i, word := range words { // separately, since truncating a long URL would cut off the checksum
		words[i] = display.Sanitize(word)
	}
	if image = strings.Join(words, " "); m.etcd {
		p.etcdImage = image
	}
	if !m.etcd || p.owner != nil {
		p.images = append(p.images, fleet.Image{Of: m.Name, Name: image})
	}
}

// noteUnknownImage records that a group gets a new version with an image that preflight cannot check.
func (p *Planner) noteUnknownImage(m Machines, pin machineimage.Pin) {
	switch {
	case !m.Moves:
	case pin.Unknown != "":
		p.unknownImages = append(p.unknownImages, fleet.UnknownImage{Of: m.Name, Why: fmt.Sprintf("%s %s; %s", m.Template, pin.Unknown, m.remedy()), Trusted: p.provider().installsKubelet})
	case pin.Assumed != "":
		p.unknownImages = append(p.unknownImages, fleet.UnknownImage{Of: m.Name, Why: fmt.Sprintf("%s %s", m.Template, pin.Assumed), Trusted: true})
	}
}

// keepsImage records that a group gets a new version but keeps its pinned image.
func (p *Planner) keepsImage(m Machines, c choice) {
	switch {
	case !m.Moves || c.pin.Image == "":
	case c.image == "":
		p.unnamed = append(p.unnamed, fmt.Sprintf("%s pins %s", m.Name, display.Sanitize(c.pin.Image)))
	default:
		p.Warn("%s keeps the image %s: its machines must install the new kubelet when they boot", m.Name, display.Sanitize(c.pin.Image))
	}
}

func newValues(changes []fleet.Change) string {
	values := make([]string, len(changes))
	for i, c := range changes {
		values[i] = c.New
	}
	return strings.TrimSpace(strings.Join(values, "\n"))
}

var (
	numbers    = regexp.MustCompile(`^v[\d.]+`)
	copySuffix = regexp.MustCompile(`-v\d+-\d+(-\d+)?-[0-9a-f]{6}$`)
)

// copyName is deterministic, so that a retried step finds the copy that it made.
func copyName(original fleet.Ref, target, image string) string {
	sum := sha256.Sum256([]byte(original.UID + "\n" + image))
	suffix := fmt.Sprintf("-%s-%x", strings.ReplaceAll(numbers.FindString(target), ".", "-"), sum[:3])
	base := copySuffix.ReplaceAllString(original.Name, "")
	const maxName = 253
	return strings.TrimRight(base[:min(len(base), maxName-len(suffix))], ".-") + suffix
}
