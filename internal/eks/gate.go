package eks

import (
	"context"
	"slices"
	"strings"

	"slipway/internal/aws"
	"slipway/internal/eks/ekstypes"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// snapshot is what one read of EKS returned about a step.
type snapshot struct {
	job     update // the step's own update, if it has one; while it runs, nothing else is read
	updates []update
	cluster cluster  // zero if it is gone
	object  resource // zero if it is gone, or the step has none
	addon   addon
	groups  []group // the step's group, or all groups for the verify step
	before  ami     // the group's previous AMI, if it has no Node to show its version
	image   string  // the ID of the AMI that a patch moves the group to; empty if AWS does not say

	drains *[]fleet.Diagnosis // nil until the drains have been diagnosed, which lists every pod
}

// read reads the updates before the object, so that the object is never older than an update that has ended.
func (a api) read(ctx context.Context, step fleet.Step, ended map[string]update) (r snapshot, err error) {
	if id := step.Attempt.Job; id != "" {
		if r.job = ended[id]; r.job.id == "" {
			r.job, err = a.update(ctx, step.Object, id)
		}
		if err != nil || r.job.running() {
			return r, err
		} else if r.job.id != "" {
			ended[id] = r.job
		}
	}
	if step.Object.Name != "" || step.Phase == fleet.PhaseVerify { // the verify step reads the control plane's updates
		if r.updates, err = a.updates(ctx, step.Object, ended, step.Attempt.After); err != nil {
			return r, err
		}
	}
	if err = a.readObjects(ctx, step, &r); err == nil && r.unaccounted(step) { // its update may have begun after the list
		r.updates, err = a.updates(ctx, step.Object, ended, step.Attempt.After)
	}
	r.updates = slices.DeleteFunc(r.updates, func(u update) bool { return u.created.Before(r.object.created) }) // those belong to an earlier object of the same name
	return r, err
}

// unaccounted reports whether the object has a new value that the latest update did not set. An add-on shows the new value as soon as an update begins.
func (r snapshot) unaccounted(step fleet.Step) bool {
	change := changeOf(step)
	value := r.object.fields[change.Field]
	return value != "" && value != change.Old && value != r.latest(step).sets[change.Field]
}

func (a api) readObjects(ctx context.Context, step fleet.Step, r *snapshot) (err error) {
	if r.cluster, err = a.cluster(ctx); err != nil {
		return fault.IgnoreNotFound(err)
	}
	switch {
	case step.Object.Kind == clusterKind:
		r.object = r.cluster.resource()
	case step.Object.Kind == addonKind:
		r.addon, err = a.addon(ctx, step.Object.Name)
		r.object = r.addon.resource
	case step.Object.Kind == ekstypes.NodeGroupKind:
		var g group
		g, err = a.group(ctx, step.Object.Name)
		r.object, r.groups = g.resource, []group{g}
		if change := changeOf(step); err == nil && g.Size == 0 && change.Field == templateField && !r.recreated(step) {
			r.before, err = a.amiIfReadable(ctx, g, change.Old)
		}
	case step.Phase == fleet.PhaseVerify:
		r.groups, err = a.groups(ctx)
		return err
	}
	return fault.IgnoreNotFound(err)
}

// changeOf returns a step's change. For a step that only confirms the control plane, Old and New are the same.
func changeOf(step fleet.Step) fleet.Change {
	if len(step.Changes) == 0 {
		return fleet.Change{Field: versionField, Old: step.Version, New: step.Version}
	}
	return step.Changes[0]
}

// gate evaluates a step from what EKS reports. Done means only that EKS has finished: the cluster must still confirm it.
func (r snapshot) gate(step fleet.Step, endpoint string) fleet.Observation {
	job := r.jobOf(step)
	var seen fleet.Observation
	switch {
	case job.running():
		seen = fleet.Waiting.Because("Waiting for EKS to update %s to %s: the update %s is in progress", step.Object, changeOf(step).New, job.id)
		seen.Score = 1
	case r.planMismatch(step, endpoint) != "":
		seen = fleet.Drifted.Because("%s", r.planMismatch(step, endpoint))
	case step.Object.Name == "" && r.latest(step).running():
		seen = busy("Waiting to verify: the update %s is taking the control plane to %s", r.latest(step).id, r.latest(step).sets[versionField])
	case step.Object.Name == "":
		seen.Verdict = fleet.Done
	case r.object.ref.Name == "":
		seen = fleet.Skipped.Because("%s no longer exists, so there is nothing to update", step.Object)
	case step.Attempt.Job != "" && job.id == "" && !r.recreated(step):
		seen = fleet.Waiting.Because("Waiting for EKS to report the update %s", step.Attempt.Job)
	case job.failed():
		seen = job.failure(step, r.cluster.HostedCluster)
		seen.JobFailed = true
	default:
		seen = r.gateIdle(step, job)
	}
	seen.Job = job.id
	return seen
}

// jobOf returns the step's own update, or else one that makes the same change: from the console, or from a call whose response was lost.
func (r snapshot) jobOf(step fleet.Step) update {
	change, latest := changeOf(step), r.latest(step)
	if step.Attempt.Job != "" || len(step.Changes) == 0 || !makesChange(step, latest.sets[change.Field]) {
		return r.job
	}
	sinceTheWrite := step.Attempt.Token != "" && latest.id != step.Attempt.After
	// A tool's update may begin and fail between two reads, or before its step starts.
	failedUnseen := step.Tool != "" && r.lastFailed(step) && latest.id != step.Attempt.After && latest.created.After(step.Requested)
	if latest.running() || sinceTheWrite || failedUnseen || latest.succeeded() && !r.needsRerun(step) {
		return latest
	}
	return update{}
}

// needsRerun reports whether an object that already shows the step's new value still needs the update. An add-on shows
// its new version even after a failed update, and a group may have old Nodes at any version.
func (r snapshot) needsRerun(step fleet.Step) bool {
	change, tried := changeOf(step), r.latest(step).sets[changeOf(step).Field]
	undoes := step.Reverts && step.Tool == "" && tried == change.Old // the Nodes that a failed update has replaced must go back
	return step.Object.Kind != clusterKind && r.object.fields[change.Field] == change.New &&
		(change.Old == change.New || r.object.status == updateFailed || r.lastFailed(step) && (tried == change.New || undoes))
}

// lastFailed reports whether the last update of the step's field failed. For an add-on, any later successful update clears that, since each applies its version.
func (r snapshot) lastFailed(step fleet.Step) bool {
	return r.latest(step).failed() && (step.Object.Kind != addonKind || !r.updates[len(r.updates)-1].succeeded())
}

// recreated reports whether the step's object was replaced by another of the same name.
func (r snapshot) recreated(step fleet.Step) bool {
	return r.object.ref.Name != "" && r.object.ref != step.Object
}

// latest returns the last update that touched the step's field.
func (r snapshot) latest(step fleet.Step) update {
	for _, u := range slices.Backward(r.updates) {
		if u.sets[changeOf(step).Field] != "" {
			return u
		}
	}
	return update{}
}

// planMismatch says why the plan no longer describes the cluster, apart from the value of the step's field, or returns "".
func (r snapshot) planMismatch(step fleet.Step, endpoint string) string {
	switch {
	case r.cluster.Endpoint != endpoint:
		return "The EKS cluster was deleted or replaced after the plan was made"
	case step.Object.Kind != clusterKind && r.cluster.Version != step.Version && r.cluster.Version != step.From:
		return "The control plane is at " + r.cluster.Version + " instead of " + step.Version + ": someone changed it after its step"
	case r.recreated(step) && step.Tool == "": // a tool may recreate it
		return step.Object.String() + " was replaced after the plan was made"
	case changeOf(step).Field == releaseField && r.object.ref.Name != "" && r.object.fields[versionField] != step.Version: // Bottlerocket's releases name no minor
		return step.Object.String() + " is at " + r.object.fields[versionField] + " instead of " + step.Version + ": someone changed it after the plan was made"
	}
	return ""
}

// gateIdle evaluates a step that has no running or failed update of its own.
func (r snapshot) gateIdle(step fleet.Step, job update) fleet.Observation {
	change, latest := changeOf(step), r.latest(step)
	value := r.object.fields[change.Field]
	other := slices.IndexFunc(r.updates, update.running)
	switch {
	case other >= 0:
		return busy("Waiting to update %s: the update %s (%s) is in progress", step.Object, r.updates[other].id, r.updates[other].kind)
	case r.hasWrongAMI(step):
		return fleet.Waiting.Because("Waiting for you to give %s the AMI of the plan: version %s of its launch template has %s", step.Object, value, r.object.fields[releaseField])
	case step.Reverts && value == change.New && latest.succeeded() && latest.sets[change.Field] == change.Old:
		return fleet.Waiting.Because("Waiting for EKS to show the result of the update %s, which this step undoes", latest.id)
	case completesStep(step, value) && (job.succeeded() || !r.needsRerun(step)),
		change.Field == templateField && r.recreated(step): // it may have another launch template, so only its Nodes show its version
		return fleet.Observation{Verdict: fleet.Done, Score: 2}
	case value != change.Old && !makesChange(step, value) && (step.Tool == "" || step.Object.Kind == clusterKind || change.Field == releaseField): // a tool may get there in stages
		return fleet.Drifted.Because("%s has %s %s, where the plan goes from %s to %s: someone else changed it", step.Object, change.Field, value, change.Old, change.New)
	case job.succeeded() && latest.created.After(job.created):
		seen := fleet.Drifted.Because("Someone took %s back to %s, with the update %s; retry to upgrade it again", step.Object, value, latest.id)
		seen.JobFailed = true
		return seen
	case job.succeeded():
		return fleet.Waiting.Because("Waiting for EKS to show the result of its update: it still has %s at %s", step.Object, value)
	case isTransient(r.object.status):
		return busy("Waiting to update %s: its status is %s", step.Object, r.object.status)
	case isTransient(r.cluster.Status):
		return busy("Waiting to update %s: the cluster's status is %s", step.Object, r.cluster.Status)
	}
	seen := fleet.NotStarted.Because("%s is at %s", step.Object, value)
	seen.LastJob = latest.id
	return seen
}

// completesStep reports whether a value completes the step. A later version of an add-on does, since going back would be a downgrade.
func completesStep(step fleet.Step, value string) bool {
	change := changeOf(step)
	return makesChange(step, value) || change.Field == addonField && compareAddons(value, change.New) > 0
}

// makesChange reports whether a value makes the step's change. A tool picks its own launch template versions, and one apply may take an add-on past several steps.
func makesChange(step fleet.Step, value string) bool {
	switch change := changeOf(step); {
	case value == "" || step.Tool == "" || change.Field == versionField || change.Field == releaseField:
		return value == change.New
	case change.Field == templateField:
		return value == change.New || fleet.CompareBuilds(value, change.Old) > 0
	default:
		return compareAddons(value, change.New) >= 0
	}
}

// The statuses that gates and checks test for.
const (
	active       = "ACTIVE"
	creating     = "CREATING"
	createFailed = "CREATE_FAILED"
	updateFailed = "UPDATE_FAILED"
)

// isTransient reports whether a status is transient: CREATING, UPDATING, DELETING or PENDING.
func isTransient(status string) bool { return strings.HasSuffix(status, "ING") }

func busy(format string, args ...any) fleet.Observation {
	seen := fleet.Waiting.Because(format, args...)
	_, why, _ := strings.Cut(seen.Summary, ": ")
	seen.Diagnoses = []fleet.Diagnosis{{Cause: aws.CauseBusy, Summary: why}}
	return seen
}
