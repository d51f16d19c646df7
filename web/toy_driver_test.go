package web

import (
	"context"
	"strings"
	"sync"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// toyDriver is a whole kind of cluster, written as CONTRIBUTING.md says. It also plays the service that hosts such clusters.
type toyDriver struct {
	mu     sync.Mutex
	minors map[fleet.Ref]string // of each resource that has been upgraded
	writes []string
}

var toySupportEnd = time.Date(2099, time.March, 4, 0, 0, 0, 0, time.UTC)

func (*toyDriver) Info() fleet.KindInfo {
	return fleet.KindInfo{Kind: "toy", Name: "Toybox", Hosted: true, OwnCalendar: true, RequestFields: map[string]int{"colour": 1}}
}

func (d *toyDriver) Recognize(_ context.Context, _ fleet.Cluster, _ fleet.Kubeconfig, report fleet.Report) (fleet.HostedCluster, fleet.Kubeconfig, error) {
	if !strings.HasSuffix(report.Version, "+toy") {
		return fleet.HostedCluster{}, nil, nil
	}
	return fleet.HostedCluster{
		Kind: "toy", Name: report.Identity, Version: fleet.MinorOf(report.Version), Endpoint: fleet.EndpointKey(report.Endpoint),
		Support: fleet.SupportDates{StandardEnd: toySupportEnd}, DriverData: []byte(`"top"`),
	}, nil, nil
}

func (*toyDriver) Describe(c fleet.Cluster, _ []fleet.Node) fleet.Inventory {
	findings := fleet.Findings{At: c.Hosted.ReadAt}
	findings.Add("toy", "batteries", "its batteries are low")
	return fleet.Inventory{
		Title:       "In the toybox",
		Facts:       []fleet.Fact{{Name: "Shelf", Value: strings.Trim(string(c.Hosted.DriverData), `"`)}},
		Groups:      []fleet.NodeGroup{{Kind: "Crate", Name: "bricks", Version: c.Hosted.Version, Image: "plastic-7", Size: 2}},
		Addons:      []string{"wheels"},
		Findings:    findings.List,
		Support:     fleet.SupportTerms{SupportDates: c.Hosted.Support},
		PatchPicker: "Toybox",
		Form:        fleet.RequestForm{Sections: []fleet.FormSection{{Fields: []fleet.FormField{{Name: "colour", Label: "Colour of the new bricks"}}}}},
	}
}

func (*toyDriver) Plan(_ context.Context, t fleet.Target, request fleet.Request) (fleet.Plan, error) {
	from, to := t.Cluster.Hosted.Version, request.Version.Series()
	step := func(phase fleet.PhaseName, kind, name string) fleet.Step {
		return fleet.Step{
			Phase: phase, Title: "Upgrade " + name, Version: to, Changes: []fleet.Change{{Field: "version", Old: from, New: to}},
			Object: fleet.Ref{APIVersion: "toy.example", Kind: kind, Name: name, UID: t.Cluster.Hosted.Name},
		}
	}
	workers := step(fleet.PhaseWorkers, "Crate", "bricks")
	switch colour := request.Fields["colour"]; colour {
	case "":
	case "red", "blue":
		workers.Changes = append(workers.Changes, fleet.Change{Field: "colour", New: colour})
	default:
		return fleet.Plan{}, fault.Errorf(fault.Invalid, "bricks are red or blue")
	}
	return fleet.Plan{From: from, To: to, Steps: []fleet.Step{step(fleet.PhaseControlPlane, "Box", t.Cluster.Name), workers}}, nil
}

func (*toyDriver) Preflight(context.Context, fleet.Target, fleet.Plan, []fleet.Removal) ([]fleet.Result, error) {
	return nil, nil
}

func (d *toyDriver) Observe(_ context.Context, _ fleet.Target, step fleet.Step) (fleet.Observation, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.minors[step.Object] == step.Version {
		return fleet.Done.Because("%s runs %s", step.Object, step.Version), nil
	}
	return fleet.NotStarted.Because("%s is ready to be upgraded", step.Object), nil
}

func (d *toyDriver) Apply(_ context.Context, _ fleet.Target, step fleet.Step) (string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.minors[step.Object] != step.Version {
		d.minors[step.Object] = step.Version
		for _, change := range step.Changes {
			d.writes = append(d.writes, step.Object.Name+" "+change.New)
		}
	}
	return "", nil
}

// Peek reports that there is no cache.
func (*toyDriver) Peek(context.Context, fleet.Target, fleet.Step) (fleet.Observation, bool) {
	return fleet.Observation{}, false
}

// Watch has nothing to report, since each write takes effect at once.
func (*toyDriver) Watch(ctx context.Context, _ fleet.Target, _ fleet.Step, _ func()) error {
	<-ctx.Done()
	return nil
}

func (d *toyDriver) written() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return strings.Join(d.writes, ", ")
}
