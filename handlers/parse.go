package handlers

import (
	"bytes"
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"

	"slipway/internal/display"
	"slipway/internal/eks/ekstypes"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/vpc"
)

// Forms and the JSON API share these parsers.

// ParseAccess reads where a cluster's credentials come from.
func ParseAccess(kubeconfig fleet.Kubeconfig, typed fleet.Access) (access fleet.Access, err error) {
	if len(bytes.TrimSpace(kubeconfig)) == 0 && strings.TrimSpace(typed.SecretName+typed.CloudName) == "" && !typed.InCluster {
		return fleet.Access{}, fault.Errorf(fault.Invalid, "the kubeconfig is empty and there is no secretName or eksName: give one of the three, or inCluster")
	}
	typed.Confirmed = strings.ToLower(strings.TrimSpace(typed.Confirmed))
	typed.Scope, err = fleet.ParseScope(typed.Scope.Account, typed.Scope.Region)
	return typed, err
}

// ParseEKSAccess parses one cluster of a bulk import.
func ParseEKSAccess(eksName, account, region string, proxy fleet.ProxyURL) (fleet.Access, error) {
	name, err1 := ekstypes.CleanName(eksName)
	scope, err2 := fleet.ParseScope(account, region)
	if err1 == nil && name == "" {
		err1 = fault.Errorf(fault.Invalid, "each cluster to import needs its eksName")
	}
	return fleet.Access{Scope: scope, CloudName: name, Proxy: proxy}, cmp.Or(err1, err2)
}

// ParseUpgrade reads a request for an upgrade, with its options.
func (s Services) ParseUpgrade(version string, images fleet.Images, holdWorkers bool, options fleet.Options) (fleet.Request, error) {
	r, err := fleet.ParseRequest(version, images, holdWorkers)
	if err == nil {
		r.Options, err = fleet.ParseOptions(options, s.DB.Drivers)
	}
	return r, err
}

// ParseImportClaim reads what an import asks of a VPC. It returns nil if it asks for none.
func ParseImportClaim(vpcID string, pick bool, scope fleet.Scope, secondary bool, clusterType string) (*vpc.ClaimRequest, error) {
	r, err := vpc.ParseClaimRequest(vpcID, scope, secondary, clusterType)
	switch {
	case err != nil:
		return nil, err
	case pick && r.VPCID != "":
		return nil, fault.Errorf(fault.Invalid, "both a VPC's ID and picking a free VPC were asked for: choose one")
	case pick || r.VPCID != "":
		return &r, nil
	case r.ClusterType != "":
		return nil, fault.Errorf(fault.Invalid, "a cluster type matters only to a claim: name a VPC, have a free one picked, or leave the type out")
	}
	return nil, nil
}

// soakDays matches a number of days, followed by an optional Go duration.
var soakDays = regexp.MustCompile(`^(\d+(?:\.\d+)?)d(\d.*)?$`)

// ParseSoak reads a wave's soak time, as in 30m, 2d or 1d12h. Empty text means none.
func ParseSoak(typed string) (time.Duration, error) {
	text := strings.ToLower(strings.Join(strings.Fields(typed), ""))
	if found := soakDays.FindStringSubmatch(text); found != nil {
		text = strings.Repeat(found[1]+"h", 24) + found[2] // Go adds them up, and checks the sum
	}
	soak, err := time.ParseDuration(cmp.Or(text, "0"))
	if err != nil {
		return 0, fault.Errorf(fault.Invalid, "the soak time %q is not a duration such as 30m, 24h or 2d", display.Sanitize(typed))
	}
	return soak, nil
}

// parseCount parses a whole number. Empty text is zero.
func parseCount(noun, typed string) (int, error) {
	n, err := strconv.Atoi(cmp.Or(strings.TrimSpace(typed), "0"))
	if err != nil {
		return 0, fault.Errorf(fault.Invalid, "the %s must be a whole number, not %q", noun, display.Sanitize(typed))
	}
	return n, nil
}
