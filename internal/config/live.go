package config

import (
	"errors"
	"maps"
	"os"
	"slices"
	"sync/atomic"

	"slipway/internal/fleet"
)

// reloadable lists the top-level keys that take effect without a restart. They make up Rules and Endpoints.
var reloadable = []string{"addons", "approvalPolicies", "catalog", "checks", "freezes", "managedBy", "maxRunningUpgrades", "notifications", "repositories", "windows"}

// Live is the config file of a running server.
type Live struct {
	path    string
	getenv  func(string) string
	started Config
	current atomic.Pointer[Config]
}

// NewLive returns the file at path, which Read has just turned into started.
// It returns nil if there is no file, or only a pipe, which cannot be read again.
func NewLive(path string, getenv func(string) string, started Config) *Live {
	if info, err := os.Stat(path); path == "" || err == nil && !info.Mode().IsRegular() {
		return nil
	}
	l := &Live{path: path, getenv: getenv, started: started}
	l.current.Store(&started)
	return l
}

// Path returns the file's path, as it was given.
func (l *Live) Path() string { return l.path }

// Current returns the settings in force.
func (l *Live) Current() Config { return *l.current.Load() }

// Read returns the file's text.
func (l *Live) Read() (string, error) {
	if info, err := os.Stat(l.path); err == nil && !info.Mode().IsRegular() { // opening a pipe can block for ever
		return "", errors.New("it is not a regular file")
	}
	text, err := readFile(l.path)
	return string(text), err
}

// Parse checks a text, and compares it with the settings in force. Calling apply puts the keys that reload in force.
func (l *Live) Parse(text string) (change fleet.ConfigChange, apply func(), err error) {
	read, err := load([]byte(text), l.getenv)
	if err != nil {
		return change, nil, errors.New(redact(err.Error()))
	}
	next := l.Current()
	if !read.hasKeys && next.hasKeys {
		return change, nil, errors.New("it has no keys, as if it were still being written: to remove every setting, write {}")
	}
	for _, key := range reloadable {
		switch before, after := next.sections[key], read.sections[key]; {
		case before == after:
		case before == "":
			change.Added = append(change.Added, key)
		case after == "":
			change.Removed = append(change.Removed, key)
		default:
			change.Changed = append(change.Changed, key)
		}
	}
	keys := slices.Concat(slices.Collect(maps.Keys(l.started.sections)), slices.Collect(maps.Keys(read.sections)))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if !slices.Contains(reloadable, key) && l.started.sections[key] != read.sections[key] {
			change.NeedsRestart = append(change.NeedsRestart, key)
		}
	}
	next.Rules, next.Endpoints, next.sections, next.hasKeys = read.Rules, read.Endpoints, read.sections, read.hasKeys
	return change, func() { l.current.Store(&next) }, nil
}
