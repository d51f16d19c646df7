package api

import (
	"time"

	"slipway/internal/fleet"
	"slipway/views"
)

// Preflight is the latest check of what could go wrong with a plan.
type Preflight struct {
	At           time.Time  `json:"at,omitzero" doc:"Absent if it has never run."`
	BlockersHash string     `json:"blockersHash" doc:"Identifies the findings that block, for an override."`
	Findings     []Result   `json:"findings" nullable:"false" doc:"The gravest first."`
	Overrides    []Override `json:"overrides" nullable:"false"`
	Baseline     []string   `json:"baseline" nullable:"false" doc:"The health issues from before the first write. They hold no step."`
	Waivers      []Waiver   `json:"waivers" nullable:"false"`
}

// Waiver lets an upgrade go past the health issues that an approver saw.
type Waiver struct {
	By     string    `json:"by"`
	Reason string    `json:"reason"`
	At     time.Time `json:"at"`
	Issues []string  `json:"issues" nullable:"false"`
}

// Result is one finding of a preflight.
type Result struct {
	Check   string   `json:"check"`
	Outcome string   `json:"outcome" doc:"blocker, could-not-check, warning or pass."`
	Message string   `json:"message"`
	Objects []string `json:"objects" nullable:"false" doc:"The first few."`
	More    int      `json:"more" doc:"How many objects are left out."`
	Remedy  string   `json:"remedy"`
	Link    string   `json:"link" doc:"The path of the page that explains it."`
	Blocks  bool     `json:"blocks" doc:"It is a blocker that no override covers."`

	Subject  string    `json:"subject,omitempty" doc:"What it is about, if other clusters can have the same, as in cert-manager 1.12."`
	Fix      string    `json:"fix,omitempty" doc:"The part of the remedy that is particular to the subject, as in move to 1.19."`
	Optional bool      `json:"optional,omitempty" doc:"The check was left out, and that leaves readiness known: it can only warn, or it takes an optional right."`
	KeptFrom time.Time `json:"keptFrom,omitzero" doc:"Set if an earlier run found it at this time, and its check has failed since."`
}

// Override lets an upgrade begin in spite of the blockers that an approver saw.
type Override struct {
	By     string    `json:"by"`
	Reason string    `json:"reason"`
	At     time.Time `json:"at"`
}

// Diagnosis is why the current step waits.
type Diagnosis struct {
	Cause        string   `json:"cause"`
	Machine      string   `json:"machine,omitempty"`
	Summary      string   `json:"summary"`
	Evidence     []string `json:"evidence" nullable:"false"`
	Command      string   `json:"command,omitempty" doc:"A kubectl or aws command that shows more, and changes nothing."`
	OnManagement bool     `json:"onManagement" doc:"The command is for the management cluster."`
	Alarm        bool     `json:"alarm" doc:"False if a healthy roll could look like this for a while."`
	Remedy       string   `json:"remedy"`
	Link         string   `json:"link" doc:"The path of the page that explains it."`
}

func preflightOf(p fleet.Preflight) Preflight {
	return Preflight{
		At: p.At, BlockersHash: p.Hash(),
		Findings: each(p.Results, func(r fleet.Result) Result {
			return Result{
				Check: string(r.Cause), Outcome: string(r.Outcome), Message: r.Message, Objects: orEmpty(r.Objects), More: r.More,
				Remedy: r.Remedy(), Link: views.CausePath(r.Cause), Blocks: p.Blocks(r), Subject: r.Subject, Fix: r.Fix, Optional: r.Optional, KeptFrom: r.KeptFrom,
			}
		}),
		Overrides: each(p.Overrides, func(w fleet.BlockerOverride) Override { return Override{By: w.By, Reason: w.Reason, At: w.At} }),
		Baseline:  messagesOf(p.Baseline),
		Waivers: each(p.Waivers, func(w fleet.Waiver) Waiver {
			return Waiver{By: w.By, Reason: w.Reason, At: w.At, Issues: messagesOf(w.Issues)}
		}),
	}
}

func messagesOf(issues []fleet.HealthIssue) []string {
	return each(issues, func(issue fleet.HealthIssue) string { return issue.Message })
}

func diagnosisOf(d fleet.Diagnosis) Diagnosis {
	return Diagnosis{
		Cause: string(d.Cause), Machine: d.Machine, Summary: d.Summary, Evidence: orEmpty(d.Evidence), Command: d.Command,
		OnManagement: d.OnManagement, Alarm: d.Alarm, Remedy: d.Cause.Advice().Remedy, Link: views.CausePath(d.Cause),
	}
}
