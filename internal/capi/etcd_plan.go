package capi

import (
	"cmp"
	"strings"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// Without this annotation, AWS's fork pauses and unpauses a control plane by itself, and would undo Slipway's pause.
const skipPauseAnnotation = "cluster.x-k8s.io/skip-pause-cp-managed-etcd"

const etcdTemplateField = "spec.infrastructureTemplate.name"

func annotationField(key string) string { return "metadata.annotations" + kube.Key(key) }

// ownPause reports whether Slipway has paused the control plane.
func (o objects) ownPause() bool {
	return o.controlPlane != nil && o.controlPlane.Meta.Annotations[pausedAnnotation] == ownAnnotationValue
}

// requestsEtcd reports whether the request names a version or an image for etcd.
func (p *Planner) requestsEtcd() bool {
	return p.Request.EtcdVersion != "" || p.Request.Images.Etcd != ""
}

// checkEtcd begins the plan with a wait for managed etcd, if there is one.
func (p *Planner) checkEtcd() {
	if p.etcd != nil {
		p.add(fleet.PhaseEtcd, "Check etcd", fleet.Step{Object: p.etcd.ref()})
	}
}

// planEtcd plans the etcd phase of a cluster that has no owner. It returns the changes that unpause the control plane.
//
// While etcd rolls, the control plane is paused: it would otherwise roll once for the new endpoints, and again for its version.
func (p *Planner) planEtcd(controlPlane group) (unpause []fleet.Change, err error) {
	roll, template, err := p.etcdRoll()
	if err != nil {
		return nil, err
	}
	pause := fleet.Step{Object: controlPlane.ref}
	for _, key := range []string{pausedAnnotation, skipPauseAnnotation} {
		// An annotation with Slipway's value is left from a stopped upgrade, so this plan removes it.
		mark, marked := controlPlane.meta.Annotations[key]
		sets := !marked && len(roll.Changes) > 0
		if sets {
			pause.Changes = append(pause.Changes, fleet.Change{Field: annotationField(key), New: ownAnnotationValue})
		}
		if sets || mark == ownAnnotationValue {
			unpause = append(unpause, fleet.Change{Field: annotationField(key), Old: ownAnnotationValue})
		}
	}
	if len(roll.Changes) == 0 {
		p.checkEtcd()
		return unpause, nil
	}
	if old := p.oldEtcdMembers(); len(old) > 0 && p.stuckEtcdMember() == nil {
		return nil, fault.Errorf(fault.Conflict, "%s", oldMembersRemain(old))
	}
	if _, tag := p.etcd.image(); strings.Contains(tag, "-") && p.Request.EtcdVersion != "" && !strings.Contains(p.Request.EtcdVersion, "-") {
		p.Warn("%s is at %s, and %s has no such suffix: make sure that your registry has this tag", p.etcd.ref(), display.Sanitize(tag), p.Request.EtcdVersion)
	}
	if p.tool() == "" {
		p.addCopy(fleet.PhaseEtcd, template)
	}
	if len(pause.Changes) > 0 {
		p.add(fleet.PhaseEtcd, "Pause the control plane", pause)
	}
	if p.tool() != "" { // a chart creates a template and refers to it in one sync, so the pause must come first
		p.addCopy(fleet.PhaseEtcd, template)
	}
	p.add(fleet.PhaseEtcd, "Roll etcd", roll)
	return unpause, nil
}

// oldMembersRemain explains why etcd cannot roll again: it would hit its limit on Machines, and old members go only after the paused control plane rolls.
func oldMembersRemain(old []string) string {
	return "etcd still has old members from its last roll (" + display.ListNames(old) + "): finish that first, with a request that leaves etcd as it is"
}

// etcdRoll returns the patch that the request makes to etcd, which may have no changes, and the template that it needs first.
func (p *Planner) etcdRoll() (roll fleet.Step, template *fleet.Step, err error) {
	if !p.requestsEtcd() {
		return roll, nil, nil
	}
	e := p.etcd
	roll = fleet.Step{Object: e.ref(), Replaces: p.etcdMembers()}
	if roll.Changes, err = e.versionChanges(p.Request.Options); err != nil {
		return roll, nil, err
	}
	if image := p.Request.Images.Etcd; image != "" {
		next, err := p.Reimage(Machines{Name: e.Meta.Name, Template: templateAt(e.Spec.Template, e.Meta.Namespace), Image: image, group: e.ref().String(), etcd: true})
		if template = next.Copy; err != nil {
			return roll, nil, err
		}
	}
	if template != nil {
		roll.Changes = append(roll.Changes, fleet.Change{Field: etcdTemplateField, Old: e.Spec.Template.Name, New: template.Object.Name})
	}
	p.noteValues(roll.Object, roll.Object, roll.Changes...)
	// The controller removes this annotation when it is done, and a sync from Git would keep putting it back.
	if len(roll.Changes) > 0 && p.tool() == "" {
		roll.Changes = append(roll.Changes, fleet.Change{Field: annotationField(upgradingAnnotation), New: "true"})
	}
	return roll, template, nil
}

func (e etcdCluster) versionChanges(o fleet.Options) ([]fleet.Change, error) {
	const config = "spec.etcdadmConfigSpec."
	stays := o.EtcdVersion == "" || o.EtcdVersion == strings.TrimPrefix(e.version(), "v")
	if stays && (o.EtcdReleaseURL == "" || o.EtcdReleaseURL == e.Spec.Config.CloudInit.ReleaseURL) {
		return nil, nil
	} else if stays {
		return nil, fault.Errorf(fault.Invalid, "%s is already at %s, and Slipway changes its release URL only with its version", e.ref(), o.EtcdVersion)
	}
	from, err := fleet.ParseVersion(e.version())
	if err != nil {
		return nil, fault.Errorf(fault.Conflict, "%s names no version of etcd, so Slipway cannot tell whether %s is a safe step", e.ref(), o.EtcdVersion)
	}
	to, err := fleet.ParseVersion(o.EtcdVersion)
	if err := cmp.Or(err, fleet.CheckHop(e.ref().String(), from, to)); err != nil {
		return nil, err
	}

	cloudInit := e.Spec.Config.CloudInit
	switch repository, tag := e.image(); {
	case tag != "" && o.EtcdReleaseURL != "":
		return nil, fault.Errorf(fault.Invalid, "%s runs etcd from a container image, so it has no use for a release URL", e.ref())
	case tag != "":
		return []fleet.Change{{Field: config + "bottlerocketConfig.etcdImage", Old: repository + ":" + tag, New: repository + ":" + spelledAs(tag, to)}}, nil
	case cloudInit.ReleaseURL != "" && cmp.Or(o.EtcdReleaseURL, cloudInit.ReleaseURL) == cloudInit.ReleaseURL:
		return nil, fault.Errorf(fault.Invalid, "%s downloads etcd from a release URL: name the one for %s, or new members would install the old version", e.ref(), o.EtcdVersion)
	}
	changes := []fleet.Change{{Field: config + "cloudInitConfig.version", Old: cloudInit.Version, New: spelledAs(cloudInit.Version, to)}}
	if o.EtcdReleaseURL != "" {
		changes = append(changes, fleet.Change{Field: config + "cloudInitConfig.etcdReleaseURL", Old: cloudInit.ReleaseURL, New: o.EtcdReleaseURL})
	}
	return changes, nil
}

// spelledAs writes a version with a "v" only if the old one had it.
func spelledAs(old string, v fleet.Version) string {
	if strings.HasPrefix(old, "v") {
		return v.String()
	}
	return strings.TrimPrefix(v.String(), "v")
}

// observeEtcd evaluates a step that waits for etcd, after its write if it has one.
func (o objects) observeEtcd(step fleet.Step) fleet.Observation {
	if request := o.awaitedDeletion(step); request != "" {
		return fleet.Observation{Verdict: fleet.Waiting, Failing: true, Summary: request}
	}
	if why := o.etcdUnsettled(step.Replaces); why != "" {
		return fleet.Waiting.Because("Waiting for etcd: %s", cmp.Or(o.paused(), why))
	}
	// An owner may roll etcd late, or not at all. Etcd is known to be done only once the owner updates the control plane.
	if step.Awaits == o.etcd.ref() && !fleet.MatchesTarget(o.controlPlane.Spec.Version, step.Version) {
		return fleet.Waiting.Because("Waiting for etcd: %s", cmp.Or(o.paused(), o.ownerStatus().Behind, step.Object.String()+" has yet to move on to the control plane"))
	}
	return fleet.Done.Because("%s is settled: %s healthy at %s", o.etcd.ref(), display.Count(o.etcd.Spec.Replicas, "member"), display.Sanitize(o.etcd.version()))
}
