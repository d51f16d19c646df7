package api

import (
	"context"
	"net/http"
	"time"

	"slipway/internal/account"
	"slipway/internal/fleet"
)

// Config says how the settings in force relate to the config file.
type Config struct {
	File         string      `json:"file" doc:"Empty if the server has none."`
	LoadedAt     time.Time   `json:"loadedAt,omitzero" doc:"When the file was last accepted."`
	Problem      string      `json:"problem,omitempty" doc:"Why the file is refused. The settings of loadedAt then stay in force."`
	ProblemSince time.Time   `json:"problemSince,omitzero"`
	NeedsRestart []string    `json:"needsRestart" nullable:"false" doc:"The keys that have changed since the start, and do not reload."`
	Checks       []TeamCheck `json:"checks" nullable:"false" doc:"The team's own checks that are in force."`

	Repositories []RepositoryEntry `json:"repositories" nullable:"false" doc:"Where Slipway opens pull requests. The first that selects a cluster wins."`
}

// TeamCheck is a check from the config file. Its URL may hold a credential, and is never served.
type TeamCheck struct {
	Name     string `json:"name"`
	Type     string `json:"type" doc:"prometheus, alertmanager or http."`
	Selector string `json:"selector" doc:"The clusters that it applies to. Empty means all."`
}

// RepositoryEntry is a repository from the config file. Its token or key is never served.
type RepositoryEntry struct {
	Repository
	Selector string `json:"selector" doc:"The clusters that it holds. Empty means all."`
	AppID    string `json:"appId,omitempty" doc:"The GitHub App that signs in. Absent if a token does."`
}

func (a *api) configRoutes() {
	handle(a, operation{"getConfig", http.MethodGet, "/config", account.Viewer, "See whether the config file is in force, and list its checks and repositories", 0}, a.getConfig)
	handle(a, operation{"reloadConfig", http.MethodPost, "/config/reload", account.Admin, "Read the config file now. A bad one changes nothing", 0}, a.reloadConfig)
}

func (a *api) getConfig(context.Context, *struct{}) (Config, error) {
	return a.configOf(a.Config.Status()), nil
}

func (a *api) reloadConfig(ctx context.Context, _ *struct{}) (Config, error) {
	status, err := a.Config.Reload(ctx, caller(ctx))
	return a.configOf(status), err
}

func (a *api) configOf(s fleet.ConfigStatus) Config {
	return Config{
		File: s.File, LoadedAt: s.LoadedAt, Problem: s.Problem, ProblemSince: s.ProblemSince, NeedsRestart: orEmpty(s.NeedsRestart),
		Checks: each(a.Rules().Checks, func(c fleet.TeamCheck) TeamCheck { return TeamCheck{c.Name, string(c.Type), string(c.Selector)} }),
		Repositories: each(a.Rules().Repositories, func(r fleet.Repository) RepositoryEntry {
			return RepositoryEntry{repositoryOf(r.RepositoryRef), string(r.Selector), r.App.ID}
		}),
	}
}
