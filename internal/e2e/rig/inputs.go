//go:build e2e

package rig

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// inputs are the folders that the rig is built from.
type inputs struct {
	kubernetes, controllers, manifests string
	apiServer                          string // the program
	crds                               string // optional
}

func findInputs() (inputs, error) {
	var binaries, configs []string
	for _, c := range controllers {
		binaries = append(binaries, c.name)
		configs = append(configs, c.config)
	}

	var errs []error
	find := func(variable string, entries ...string) string {
		dir := os.Getenv(variable)
		if dir == "" {
			errs = append(errs, fmt.Errorf("%s is not set", variable))
			return ""
		}
		for _, entry := range entries {
			if _, err := os.Stat(filepath.Join(dir, entry)); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", variable, err))
			}
		}
		return dir
	}
	in := inputs{
		kubernetes:  find("KUBEBUILDER_ASSETS", "etcd", "kube-apiserver", "kube-controller-manager"),
		controllers: find("SLIPWAY_E2E_CONTROLLERS", binaries...),
		manifests:   find("SLIPWAY_E2E_MANIFESTS", configs...),
		crds:        os.Getenv("SLIPWAY_E2E_CRDS"),
	}
	if err := errors.Join(errs...); err != nil {
		return inputs{}, fmt.Errorf("parts of the rig are missing; run make e2e:\n%w", err)
	}
	in.apiServer = filepath.Join(in.kubernetes, "kube-apiserver")
	return in, nil
}

// program returns the path of a program that only some tests need.
func program(t testing.TB, variable string) string {
	t.Helper()
	path := os.Getenv(variable)
	if path == "" {
		t.Fatalf("rig: %s is not set; run make e2e", variable)
	}
	return path
}
