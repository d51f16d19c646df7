package anywhere

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"
)

// Validate is the admission webhook of EKS Anywhere's Cluster: it returns why a write is
// refused. For a creation, before is nil. Like the real one, it looks at no machine config.
func Validate(before, after *unstructured.Unstructured) error {
	c, err := decode[cluster](after, nil)
	if err != nil {
		return err
	}
	if err := validateSpec(c); err != nil || before == nil {
		return err
	}
	old, err := decode[cluster](before, nil)
	if err != nil {
		return err
	}
	return errors.Join(validateVersions(old, c), validateShape(old, c))
}

func validateSpec(c *cluster) error {
	if c.Spec.EKSAVersion != "" && c.Spec.BundlesRef != nil {
		return errors.New("spec.eksaVersion: cannot pass both bundlesRef and eksaVersion")
	}
	for _, g := range c.groups() {
		minor := c.minor(g)
		if minor == "" || minorOf(minor) != minor {
			return fmt.Errorf("kubernetesVersion: %q is not of the form 1.30", minor)
		}
		if behind, err := minorsBetween(minor, c.Spec.Version); err != nil || behind < 0 || behind > 2 {
			return fmt.Errorf("worker node group %s: kubernetesVersion %s must be at most 2 minor versions behind the cluster's %s, and not ahead",
				g.Name, minor, c.Spec.Version)
		}
	}
	return nil
}

func validateVersions(old, c *cluster) error {
	errs := []error{validateStep("spec.kubernetesVersion", old.Spec.Version, c.Spec.Version)}
	for _, g := range c.Spec.Workers {
		i := slices.IndexFunc(old.Spec.Workers, func(was machineGroup) bool { return was.Name == g.Name })
		field := "worker node group " + g.Name
		switch {
		case i < 0 || old.Spec.Workers[i].Pin == "" && g.Pin == "":
		case g.Pin == "" && old.Spec.Version != c.Spec.Version:
			errs = append(errs, fmt.Errorf("%s: can't simultaneously remove its kubernetesVersion and upgrade the cluster's", field))
		default:
			errs = append(errs, validateStep(field, old.minor(old.Spec.Workers[i]), c.minor(g)))
		}
	}
	switch {
	case old.Spec.EKSAVersion == "":
	case c.Spec.EKSAVersion == "":
		errs = append(errs, errors.New("spec.eksaVersion: cannot be removed"))
	default:
		errs = append(errs, validateStep("spec.eksaVersion", old.Spec.EKSAVersion, c.Spec.EKSAVersion))
	}
	return errors.Join(errs...)
}

func validateShape(old, c *cluster) error {
	if !old.paused() && (old.Spec.Etcd == nil) != (c.Spec.Etcd == nil) {
		return errors.New("spec.externalEtcdConfiguration: cannot switch between stacked and external etcd")
	}
	sameSize := slices.EqualFunc(old.groups(), c.groups(), func(a, b machineGroup) bool { return a.Count == b.Count })
	if c.Spec.Datacenter.Kind == "TinkerbellDatacenterConfig" && old.Spec.Version != c.Spec.Version && !sameSize {
		return errors.New("spec: cannot scale up or down during a rolling upgrade")
	}
	return nil
}

func validateStep(field, from, to string) error {
	switch step, err := minorsBetween(from, to); {
	case err != nil:
		return fmt.Errorf("%s: %w", field, err)
	case step < 0:
		return fmt.Errorf("%s: downgrade is not supported (%s) -> (%s)", field, from, to)
	case step > 1:
		return fmt.Errorf("%s: only +1 minor version skew is supported (%s) -> (%s)", field, from, to)
	}
	return nil
}

func minorsBetween(from, to string) (int, error) {
	a, errA := version.ParseGeneric(from)
	b, errB := version.ParseGeneric(to)
	if err := errors.Join(errA, errB); err != nil {
		return 0, err
	}
	if a.Major() != b.Major() {
		return 0, errors.New("the major version cannot change")
	}
	return int(b.Minor()) - int(a.Minor()), nil
}
