package api

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"slipway/handlers"
	"slipway/internal/account"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/selector"
	"slipway/views"
)

// WaveRequest describes a wave in a request.
type WaveRequest struct {
	Name        string   `json:"name,omitempty" doc:"By default Wave 1, Wave 2 and so on."`
	ClusterIDs  []string `json:"clusterIds,omitempty"`
	Selector    any      `json:"selector,omitempty" doc:"In place of clusterIds: a string such as env=prod,!canary, or an object of labels that must all match. Answers have the string."`
	Concurrency int      `json:"concurrency,omitempty" doc:"How many of its clusters upgrade at once. One by default."`
	Soak        string   `json:"soak,omitempty" example:"30m" doc:"How long its clusters must stay healthy before the next wave, as in 30m or 2d. Answers have days as hours."`
	Approval    bool     `json:"approval,omitempty" doc:"It waits for an approval of its own."`
}

// Pattern is a list of waves, saved under a name.
type Pattern struct {
	Name    string        `json:"name"`
	Waves   []WaveRequest `json:"waves" nullable:"false"`
	SavedBy string        `json:"savedBy"`
	SavedAt time.Time     `json:"savedAt"`

	Schedule Schedule `json:"schedule,omitzero" doc:"Absent if it has none."`
}

// Schedule has a pattern draft a patch rollout by itself, when there is something new. It never approves one.
type Schedule struct {
	Every      string    `json:"every" doc:"weekly or monthly."`
	First      time.Time `json:"first" doc:"It gives the weekday or the day of the month, and the time, in UTC."`
	Next       time.Time `json:"next"`
	Tolerance  int       `json:"tolerance"`
	Requester  string    `json:"requester" doc:"Who last changed the schedule or its waves. Each draft is their request."`
	LastAt     time.Time `json:"lastAt,omitzero"`
	LastResult string    `json:"lastResult,omitempty" doc:"One sentence on what came of the last time."`
	RolloutID  string    `json:"rolloutId,omitempty" doc:"Its latest draft."`
}

// ScheduleRequest sets or removes a pattern's schedule.
type ScheduleRequest struct {
	Every     string    `json:"every" example:"monthly" doc:"weekly or monthly, or never to remove the schedule."`
	First     time.Time `json:"first,omitzero" doc:"The first time, which the later ones follow. Absent means now, or as before if there is a schedule."`
	Tolerance int       `json:"tolerance,omitempty" doc:"Of each draft: how many clusters may be in trouble before it halts."`
}

// PatternRequest holds the waves to save as a pattern.
type PatternRequest struct {
	Waves []WaveRequest `json:"waves"`
}

func parseWaves(typed []WaveRequest) ([]fleet.WaveSpec, error) {
	waves := make([]fleet.WaveSpec, len(typed))
	for i, w := range typed {
		waves[i] = fleet.WaveSpec{Name: w.Name, ClusterIDs: w.ClusterIDs, Concurrency: w.Concurrency, Approval: w.Approval}
		var err error
		if waves[i].Selector, err = selectorOf(w.Selector); err == nil {
			waves[i].Soak, err = handlers.ParseSoak(w.Soak)
		}
		if err != nil {
			return nil, fleet.InWave(i, err)
		}
	}
	return waves, nil
}

func selectorOf(typed any) (selector.Selector, error) {
	switch typed := typed.(type) {
	case nil:
		return "", nil
	case string:
		return selector.Selector(typed), nil
	case map[string]any:
		var terms []string
		for _, key := range slices.Sorted(maps.Keys(typed)) {
			value, isText := typed[key].(string)
			if !isText || strings.ContainsAny(key+value, ",=!") { // these characters would turn a label into another condition
				return "", fault.Errorf(fault.Invalid, "the selector's %q must be a label with a string as its value; for other conditions, give the selector as a string", display.Sanitize(key))
			}
			terms = append(terms, key+"="+value)
		}
		return selector.Selector(strings.Join(terms, ",")), nil
	}
	return "", fault.Errorf(fault.Invalid, "the selector must be a string such as env=prod, or an object of labels")
}

func waveRequestOf(w fleet.WaveSpec) WaveRequest {
	out := WaveRequest{Name: w.Name, ClusterIDs: w.ClusterIDs, Concurrency: w.Concurrency, Soak: views.Duration(w.Soak), Approval: w.Approval}
	if w.Selector != "" {
		out.Selector = string(w.Selector)
	}
	return out
}

func patternOf(p fleet.Pattern) Pattern {
	s := p.Schedule
	return Pattern{Name: p.Name, Waves: each(p.Waves, waveRequestOf), SavedBy: p.SavedBy, SavedAt: p.SavedAt, Schedule: Schedule{
		Every: string(s.Every), First: s.First, Next: s.Next, Tolerance: s.Tolerance, Requester: s.RequesterName, LastAt: s.LastAt, LastResult: s.LastResult, RolloutID: s.RolloutID,
	}}
}

func (a *api) patternRoutes() {
	handle(a, operation{"listPatterns", http.MethodGet, "/wave-patterns", account.Operator, "List the saved patterns of waves", 0}, a.listPatterns)
	handle(a, operation{"savePattern", http.MethodPut, "/wave-patterns/{name}", account.Operator, "Save waves under a name, in place of any that have it", 0}, a.savePattern)
	handle(a, operation{"schedulePattern", http.MethodPut, "/wave-patterns/{name}/schedule", account.Operator, "Have a pattern draft patch rollouts weekly or monthly, or never", 0}, a.schedulePattern)
	register(a, operation{"deletePattern", http.MethodDelete, "/wave-patterns/{name}", account.Operator, "Delete a pattern of waves", 0}, a.deletePattern)
}

// unescaped reads a name from a path, which echo leaves escaped if it has a slash. No name has a percent sign of its own.
func unescaped(name string) string {
	if plain, err := url.PathUnescape(name); err == nil {
		return plain
	}
	return name
}

func (a *api) listPatterns(ctx context.Context, _ *struct{}) (List[Pattern], error) {
	patterns, err := a.Read(ctx).Patterns(ctx)
	return wholeList(patterns, patternOf), err
}

func (a *api) savePattern(ctx context.Context, in *struct {
	Name string `path:"name"`
	Body PatternRequest
},
) (Pattern, error) {
	waves, err := parseWaves(in.Body.Waves)
	if err != nil {
		return Pattern{}, err
	}
	p, err := a.Rollouts.SavePattern(ctx, caller(ctx), unescaped(in.Name), waves)
	return patternOf(p), err
}

func (a *api) schedulePattern(ctx context.Context, in *struct {
	Name string `path:"name"`
	Body ScheduleRequest
},
) (Pattern, error) {
	p, err := a.Rollouts.SchedulePattern(ctx, caller(ctx), unescaped(in.Name), fleet.ScheduleRequest(in.Body))
	return patternOf(p), err
}

func (a *api) deletePattern(ctx context.Context, in *byName) (*struct{}, error) {
	return nil, a.Rollouts.DeletePattern(ctx, caller(ctx), unescaped(in.Name))
}
