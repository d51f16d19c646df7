package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"slipway/handlers/api"
	"slipway/internal/display"
)

// waveFlags give a list of waves, by selectors or in a file.
type waveFlags struct {
	selectors repeated
	each      api.WaveRequest
	file      string
}

func (f *waveFlags) register(flags *pflag.FlagSet) {
	flags.Var(&f.selectors, "wave", "a wave of the clusters that match this `selector`, such as env=prod,!canary; repeat it for the next, and * takes the rest")
	flags.IntVar(&f.each.Concurrency, "concurrency", 0, "the `number` of clusters of each --wave that upgrade at once (default 1)")
	flags.StringVar(&f.each.Soak, "soak", "", "the `time` that each --wave must stay healthy, such as 30m or 2d")
	flags.StringVar(&f.file, "waves-file", "", "a YAML or JSON `file` with a list of waves")
}

// sources counts the ways in which waves were given, with those of the command's own.
func (f *waveFlags) sources(own ...bool) (n int) {
	for _, given := range append(own, len(f.selectors) > 0, f.file != "") {
		if given {
			n++
		}
	}
	return n
}

func (f *waveFlags) read(ctx context.Context, c *client) (waves []api.WaveRequest, _ error) {
	switch {
	case len(f.selectors) == 0 && (f.each.Concurrency != 0 || f.each.Soak != ""):
		return nil, errors.New("--concurrency and --soak go with --wave; a file or a pattern has its own")
	case f.file != "":
		return c.readWaves(ctx, f.file)
	}
	for _, f.each.Selector = range f.selectors {
		waves = append(waves, f.each)
	}
	return waves, nil
}

// narrowToReady replaces each wave's selector with its ready clusters. It refuses to drop a wave, which may be the canary.
func (f *waveFlags) narrowToReady(ctx context.Context, c *client, waves []api.WaveRequest, version string) error {
	taken := map[string]bool{}
	for i, selector := range f.selectors {
		wave := &waves[i]
		if strings.TrimSpace(selector) == "" { // for example from an unset variable
			return fmt.Errorf("wave %d has no selector: * takes every ready cluster", i+1)
		}
		rows, err := list[api.Readiness](ctx, c, "/readiness", url.Values{"version": {version}, "selector": {selector}, "sort": {"name"}}, 0)
		if err != nil {
			return err
		}
		for _, row := range rows.Items {
			if id := row.value.ClusterID; row.value.CanRollOut && !taken[id] {
				wave.ClusterIDs, taken[id] = append(wave.ClusterIDs, id), true
			}
		}
		if wave.Selector = nil; len(wave.ClusterIDs) == 0 {
			return fail(exitConflict, "wave %d has no ready cluster that Slipway can upgrade: see slipway readiness --version %s --refresh", i+1, version)
		}
	}
	return nil
}

// readWaves reads a file of waves in the API's format, which may also list clusters by name.
func (c *client) readWaves(ctx context.Context, file string) ([]api.WaveRequest, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("--waves-file: %w", err)
	}
	var written []struct {
		api.WaveRequest
		Clusters []string `json:"clusters"`
	}
	if err := yaml.UnmarshalStrict(text, &written); err != nil {
		for errors.Unwrap(err) != nil {
			err = errors.Unwrap(err)
		}
		cause := err.Error()
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok { // its message would name Go types
			cause = "unexpected " + joined(" in ", wrong.Value, strings.TrimPrefix(wrong.Field, "WaveRequest."))
		}
		return nil, fail(exitOther, "%s must be a list of waves, each with a selector or clusters: %s", file, display.Sanitize(cause))
	}
	waves := make([]api.WaveRequest, len(written))
	for i, wave := range written {
		waves[i] = wave.WaveRequest
		for _, name := range wave.Clusters {
			found, err := c.cluster(ctx, name)
			if err != nil {
				return nil, err
			}
			waves[i].ClusterIDs = append(waves[i].ClusterIDs, found.value.ID)
		}
	}
	return waves, nil
}
