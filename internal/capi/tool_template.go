package capi

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// noteSwitches pairs each template copy with the change that refers to it. Charts name their templates
// by checksum, so under a tool both steps match a template by its image instead of by its name.
func (p *Planner) noteSwitches() {
	for i, made := range p.steps {
		for j := i + 1; made.Copies() && j < len(p.steps) && p.steps[i].Switches == nil; j++ {
			user := &p.steps[j]
			at := slices.IndexFunc(user.Changes, func(c fleet.Change) bool {
				paired := slices.ContainsFunc(user.Switches, func(s fleet.TemplateSwitch) bool { return s.Field == c.Field })
				return c.Old == made.CopyOf.Name && c.New == made.Object.Name && !paired
			})
			if at < 0 {
				continue
			}
			s := fleet.TemplateSwitch{Object: user.Object, Field: user.Changes[at].Field, From: made.CopyOf, Image: p.copies[made.Object].String(), InPlace: rollsAnyway(*user)}
			p.steps[i].Switches, user.Switches = []fleet.TemplateSwitch{s}, append(user.Switches, s)
		}
	}
}

// rollsAnyway reports whether a step replaces every machine even if the template keeps its name: for a new
// version, or because the owner makes a template of its own from it.
func rollsAnyway(step fleet.Step) bool {
	return step.Awaits != fleet.Ref{} || slices.ContainsFunc(step.Changes, func(c fleet.Change) bool { return c.Field == versionField(step.Object.Kind) })
}

// reference is the template that an object refers to now. Its name is empty if the switch has yet to be made.
type reference struct {
	name     string
	document kube.Document
	seen     fleet.Observation // Done if it has the right image
}

func (m management) readReference(ctx context.Context, o objects, s fleet.TemplateSwitch, object kube.Document) (reference, error) {
	at := s.From
	at.Name = object.Get(s.Field)
	old := at.Name == s.From.Name
	if at.Name == "" || old && !s.InPlace {
		return reference{}, nil
	}
	q, err := m.query(ctx, at)
	if err != nil {
		return reference{}, err
	}
	document, err := kube.Get[kube.Document](ctx, m.client, q)
	r, name := reference{name: at.Name, document: document}, display.Sanitize(at.String())
	switch {
	case fault.CodeOf(err) == fault.NotFound: // a tool applies its objects in an order of its own
		r.seen = fleet.Waiting.Because("Waiting for %s, which %s refers to: it does not exist", name, s.Object)
		if !old {
			r.seen.Sync, _ = m.syncOf(ctx, object) // it only explains the wait
		}
	case err != nil:
		return reference{}, err
	default:
		r.seen = o.observeImage(s, name, r.document)
	}
	if old && r.seen.Verdict != fleet.Done {
		return reference{}, nil
	}
	return r, nil
}

// observeImage compares the image that the template would boot, since a chart may set it through other fields than the plan does.
func (o objects) observeImage(s fleet.TemplateSwitch, name string, document kube.Document) fleet.Observation {
	field, known := o.imageFields.Of(ref{APIVersion: s.From.APIVersion}.group(), s.From.Kind)
	if !known {
		return fleet.Drifted.Because("The config's machineTemplates no longer says where %s keeps its image: put that back and retry", name)
	}
	image := field.Read(document).String()
	if image == s.Image {
		return fleet.Done.Because("%s refers to %s, which has the image %s", s.Object, name, display.Sanitize(image))
	}
	if slices.ContainsFunc(strings.Fields(image), display.HasCredential) {
		image = "a URL with a credential"
	}
	return fleet.Drifted.Because("%s refers to %s, whose image is %s, where the plan sets %s: refer to a template with the plan's image and retry, or request the other image",
		s.Object, name, orUnset(image), orUnset(s.Image))
}

// observeToolCopy evaluates a template copy that a tool creates. Any template with the right image counts once the object refers to it.
func (m management) observeToolCopy(ctx context.Context, o objects, step fleet.Step) (fleet.Observation, error) {
	s := step.Switches[0]
	object, err := m.readDocument(ctx, fleet.Step{Object: s.Object})
	if err != nil {
		return fleet.Observation{}, err
	} else if object == nil {
		return fleet.Skipped.Because("%s has been deleted, so it needs no template", s.Object), nil
	}
	r, err := m.readReference(ctx, o, s, object)
	if err != nil || r.name != "" {
		return r.seen, err
	}
	seen, err := m.observeCopy(ctx, o, step)
	if seen.Verdict == fleet.NotStarted || seen.Verdict == fleet.Waiting {
		seen.Sync, _ = m.syncOf(ctx, object) // it only explains the wait
	}
	return seen, err
}

// observeSwitch rewrites the step with the template names that the tool chose, evaluates it, and returns both.
func (m management) observeSwitch(ctx context.Context, o objects, step fleet.Step, object kube.Document) (fleet.Step, fleet.Observation, error) {
	step.Changes = slices.Clone(step.Changes)
	for _, s := range step.Switches {
		r, err := m.readReference(ctx, o, s, object)
		if err != nil {
			return step, fleet.Observation{}, err
		} else if r.name == "" {
			continue
		}
		if stop := o.checkSwitch(step, s, r); stop != nil {
			return step, *stop, nil
		}
		at := slices.IndexFunc(step.Changes, func(c fleet.Change) bool { return c.Field == s.Field })
		if step.Changes[at].New = r.name; r.name == s.From.Name {
			step.Changes = slices.Delete(step.Changes, at, at+1)
		}
	}
	return step, o.observe(step, object, time.Now()), nil
}

// checkSwitch says why a roll onto the referenced template would not prove that the machines have its image, or returns nil.
func (o objects) checkSwitch(step fleet.Step, s fleet.TemplateSwitch, r reference) *fleet.Observation {
	if r.seen.Verdict != fleet.Done {
		return &r.seen
	}
	groups := o.groups()
	i := slices.IndexFunc(groups, func(g group) bool { return g.ref.Kind == s.Object.Kind && g.ref.Name == s.Object.Name })
	if i < 0 {
		return nil // the step names what must be replaced
	}
	g := groups[i]
	if g.spec.Infrastructure.Name != r.name {
		return new(fleet.Waiting.Because("Waiting for %s: its template changed while it was being read", g.ref))
	}
	written := r.document.SpecWritten()
	early := machineNames(filter(g.machines, func(m *machine) bool {
		return r.name == s.From.Name && m.Spec.Version == step.Version && m.Meta.Deleted == nil && m.Meta.Created.Time.Before(written)
	}))
	if len(early) == 0 {
		return nil
	}
	return new(fleet.Drifted.Because("%s got the image under its old name only after these Machines were made from it: %s. Refer to a template with a new name, or delete them, and retry",
		s.From, display.ListNames(early)))
}

// switchHint returns a YAML comment that tells the user that the template may have any name.
func switchHint(step fleet.Step) string {
	switch {
	case len(step.Switches) == 0:
		return ""
	case step.Copies():
		return fmt.Sprintf("# If a chart names your templates, set the image there together with the coming change to %s.\n", display.Sanitize(step.Switches[0].Object.String()))
	}
	return "# A template of any name will do, if it has the plan's image.\n"
}
