package fleet

import (
	"maps"
	"slices"
	"strings"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
)

// Describer is the part of a driver that does no I/O, so that rules and pages can call it.
type Describer interface {
	Info() KindInfo
	// Describe builds a cluster's inventory from stored data. Nodes may be nil if the caller needs no Node details.
	Describe(c Cluster, nodes []Node) Inventory
}

// KindInfo describes one kind of cluster.
type KindInfo struct {
	Kind Kind
	Name string // as pages show it
	// Hosted is set if a cloud service runs these clusters. Each has a HostedCluster, and plans change cloud resources instead of manifests.
	Hosted bool
	// OwnCalendar is set if support dates come from the inventory instead of upstream Kubernetes.
	OwnCalendar  bool
	Distribution Distribution
	// RollbackWindow is how long after a new minor the service can take a control plane back. Slipway never asks it to.
	RollbackWindow time.Duration

	// RequestFields maps each request field that the driver accepts to its maximum number of values.
	// A value is named by its field alone, or with a subject after a dot, as in "force.workers".
	RequestFields map[string]int
	// ObjectNames gives display names for ambiguous kinds. Its keys are API group and kind, as in "example.com/Cluster".
	ObjectNames map[string]string
	// ManagerOf, if set, derives a Node's manager and pool from its labels.
	ManagerOf func(labels map[string]string) (Manager, string)
	// IsToolLabel, if set, recognizes more labels that lists hide, since a tool has set them for its own use.
	IsToolLabel func(key, value string) bool

	// CodeAdvice tells users to copy Slipway's changes into their infrastructure code. It is empty if they need not.
	CodeAdvice string
	// CodeValue formats a change's new value for infrastructure code. It is required if CodeAdvice is set.
	CodeValue func(Change) string
}

// Distribution is a driver's build of Kubernetes. A cluster that runs it without being recognized has unknown support dates.
type Distribution struct {
	Suffix       string // the text that marks its versions; empty if the driver has no distribution
	Calendar     SupportCalendar
	Unrecognized string // what to do if such a cluster should have been recognized
}

// Drivers are all the drivers, in the order in which pages list their kinds.
type Drivers []Describer

func (drivers Drivers) find(kind Kind) (Describer, bool) {
	if i := slices.IndexFunc(drivers, func(d Describer) bool { return d.Info().Kind == kind }); i >= 0 {
		return drivers[i], true
	}
	return nil, false
}

// Info describes a kind. For a kind without a driver, only Kind and Name are set.
func (drivers Drivers) Info(kind Kind) KindInfo {
	if d, found := drivers.find(kind); found {
		return d.Info()
	}
	return KindInfo{Kind: kind, Name: display.Capitalize(string(kind))}
}

// Kinds lists every kind of cluster.
func (drivers Drivers) Kinds() (kinds []Kind) {
	for _, d := range drivers {
		kinds = append(kinds, d.Info().Kind)
	}
	return append(kinds, External)
}

// Checks lists every health check. A hosted kind has a check of the same name, which fails if its service cannot be read.
func (drivers Drivers) Checks() []Check {
	all := slices.Clone(checks)
	for _, d := range drivers {
		if info := d.Info(); info.Hosted {
			all = slices.Insert(all, slices.Index(all, CheckVPC), Check(info.Kind))
		}
	}
	return all
}

// FieldOf returns the request field that a value belongs to, such as "force" for "force.workers".
func FieldOf(name string) string {
	field, _, _ := strings.Cut(name, ".")
	return field
}

// FieldLimit returns the highest number of values that any driver accepts for a request field, or zero for an unknown field.
func (drivers Drivers) FieldLimit(field string) (limit int) {
	for _, d := range drivers {
		limit = max(limit, d.Info().RequestFields[field])
	}
	return limit
}

// CheckFields refuses a request field that the driver does not take, since the driver would ignore it.
func (k KindInfo) CheckFields(fields map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if field := FieldOf(name); k.RequestFields[field] == 0 {
			return fault.Errorf(fault.Invalid, "this cluster is upgraded through %s, which takes no %s in a request", k.Name, display.Sanitize(field))
		}
	}
	return nil
}

// KindInfo describes the driver that planned the upgrade.
func (u *Upgrade) KindInfo() KindInfo { return u.Drivers.Info(u.Kind) }

// ObjectName returns the display name of an object in the plan.
func (u *Upgrade) ObjectName(r Ref) string {
	group, _, _ := strings.Cut(r.APIVersion, "/")
	kind, special := u.KindInfo().ObjectNames[group+"/"+r.Kind]
	if !special {
		kind = r.Kind
	}
	return kind + " " + strings.TrimPrefix(r.Namespace+"/"+r.Name, "/")
}

// CodeValue is the value that infrastructure code must give a field, to match the upgrade.
type CodeValue struct {
	Object Ref
	Field  string
	Value  string
}

// ValuesToRecord returns what Slipway writes to a hosted cluster, as infrastructure code would need it.
// For an upgrade that has ended, it returns only what may have taken effect.
func (u *Upgrade) ValuesToRecord() (values []CodeValue) {
	info := u.KindInfo()
	for i, step := range u.Plan.Steps {
		p := u.Progress[i]
		written := (p.Write != "" || p.Attempt.Job != "" || p.State == StepDone) && !p.Attempt.JobFailed
		if info.CodeAdvice == "" || step.Tool != "" || len(step.Changes) == 0 || u.State.Final() && !written {
			continue
		}
		value := CodeValue{step.Object, step.Changes[0].Field, info.CodeValue(step.Changes[0])}
		values = append(slices.DeleteFunc(values, func(earlier CodeValue) bool { return earlier.Object == value.Object }), value)
	}
	return values
}
