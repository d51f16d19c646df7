package eksa

import (
	"cmp"
	"slices"
	"strings"

	"slipway/internal/capi"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

const (
	etcdField         = "spec.externalEtcdConfiguration"
	controlPlaneField = "spec.controlPlaneConfiguration"
	workersField      = "spec.workerNodeGroupConfigurations"

	// pinsAnnotation names the groups that Slipway has pinned, so that a later upgrade can tell its pins from the user's.
	pinsAnnotation = "slipway/pinned-groups"
)

// owner implements capi.Owner.
type owner struct {
	cluster
	sharedImage func() (string, error)
}

// Edits pins the workers in the patch that raises the version. The controller runs etcd, the
// control plane and Cilium without stopping, and would then roll all the workers at once.
func (o owner) Edits(p *capi.Planner) (e capi.Edits, err error) {
	from, to := o.Spec.Version, strings.TrimPrefix(p.Request.Version.Series(), "v")
	if err := o.check(p, from != to); err != nil {
		return e, err
	}
	e = capi.Edits{
		Object:  o.ref(),
		Version: fleet.Change{Field: "spec.kubernetesVersion", Old: from, New: to},
		Workers: map[string]capi.Edit{},
	}
	if p.HasManagedEtcd() {
		e.Etcd = new(capi.Edit)
		if *e.Etcd, err = o.reimage(p, p.Etcd(), etcdField, *o.Spec.Etcd); err != nil {
			return e, err
		}
	}
	e.ControlPlane, err = o.reimage(p, p.ControlPlane(), controlPlaneField, o.Spec.ControlPlane)
	if err != nil {
		return e, err
	}
	e.ControlPlane.Changes = append(e.ControlPlane.Changes, p.Drops(o.config(controlPlaneField, o.Spec.ControlPlane))...)

	e.Reimages = from == to && (len(e.ControlPlane.Changes) > 0 || e.Etcd != nil && len(e.Etcd.Changes) > 0)

	var names, pinned []string
	marked, anyStays := o.Meta.Annotations[pinsAnnotation], false
	for _, g := range o.Spec.Workers {
		names = append(names, g.Name)
		path, name := workersField+kube.Named(g.Name), o.Meta.Name+"-"+g.Name
		key, machines, err := p.Deployment(name)
		if err != nil {
			return e, err
		}
		if machines.Stays {
			anyStays = true
			continue
		}
		// A pinned group keeps its old image until it is released, since an image suits only one minor.
		release, err := o.reimage(p, machines, path, g)
		if err != nil {
			return e, err
		}
		release.Changes = append(release.Changes, p.Drops(o.config(path, g))...)
		pin, at := path+".kubernetesVersion", cmp.Or(g.Pin, from)
		if at != to {
			release.Changes = append([]fleet.Change{{Field: pin, Old: at, New: to}}, release.Changes...)
		}
		e.Reimages = e.Reimages || at == to && len(release.Changes) > 0
		pins := at != to && g.Pin == ""
		if pins {
			e.Holds = append(e.Holds, fleet.Change{Field: pin, New: from})
		}
		// Only Slipway's own pins are removed at the end. A user's pin is raised and kept.
		if pins || g.Pin != "" && slices.Contains(strings.Split(marked, ","), g.Name) {
			e.Finish, pinned = append(e.Finish, fleet.Change{Field: pin, Old: to}), append(pinned, g.Name)
		}
		e.Workers[key] = release
	}
	mark := "metadata.annotations" + kube.Key(pinsAnnotation)
	if now := strings.Join(pinned, ","); len(e.Holds) > 0 && now != marked {
		e.Holds, marked = append(e.Holds, fleet.Change{Field: mark, Old: marked, New: now}), now
	}
	if marked != "" && !anyStays { // a group that stays may keep one of Slipway's pins
		e.Finish = append(e.Finish, fleet.Change{Field: mark, Old: marked})
	}
	e.Lists = []fleet.Field{{Path: workersField + "[*]", Value: kube.NameList(names)}}
	return e, nil
}

func (o owner) check(p *capi.Planner, versionMoves bool) error {
	switch {
	case p.Request.EtcdVersion != "":
		return fault.Errorf(fault.Invalid, "EKS Anywhere's bundle picks the version of etcd: leave it out of the request")
	case p.HasManagedEtcd() != (o.Spec.Etcd != nil):
		return fault.Errorf(fault.Conflict, "%s and its Cluster API objects disagree on whether etcd is external", o.cluster)
	}
	image, err := o.sharedImage()
	if image != "" && versionMoves {
		return fault.Errorf(fault.Invalid,
			"%s %s gives every machine one image, and pinned workers need their old one: move osImageURL to the machine configs first",
			o.Spec.Datacenter.Kind, display.Sanitize(o.Spec.Datacenter.Name))
	}
	return err
}
