package eksa

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/preflight"
)

// bundles lists the minors of one release of EKS Anywhere.
type bundles struct {
	Meta kube.Meta `json:"metadata"`
	Spec struct {
		Versions []versionsBundle `json:"versionsBundles"`
	} `json:"spec"`
}

type versionsBundle struct {
	Minor       string `json:"kubeVersion"`
	StandardEnd string `json:"endOfStandardSupport"` // a date
}

type release struct {
	Spec struct {
		Bundles ref `json:"bundlesRef"`
	} `json:"spec"`
}

// readBundles finds the cluster's Bundles as the controller does: through bundlesRef, or else through the EKSARelease.
func (c cluster) readBundles(ctx context.Context, client *kube.Client) (bundles, error) {
	at := c.Spec.Bundles
	if at.Name == "" && c.Spec.Release != "" {
		name := "eksa-" + strings.NewReplacer("+", "-plus-", ".", "-").Replace(c.Spec.Release)
		r, err := read[release](ctx, client, "EKSARelease", systemNamespace, name)
		if err != nil {
			return bundles{}, err
		}
		at = r.Spec.Bundles
	}
	return read[bundles](ctx, client, "Bundles", cmp.Or(at.Namespace, c.Meta.Namespace), cmp.Or(at.Name, c.Meta.Name))
}

// checkBundle checks that the bundle has each minor up to the target, and that the cluster has any license that they need.
func (c cluster) checkBundle(ctx context.Context, client *kube.Client, l fleet.Lifecycle, plan fleet.Plan, now time.Time) ([]fleet.Result, error) {
	if "v"+c.Spec.Version == plan.To {
		return []fleet.Result{fleet.NewResult(CauseBundle, fleet.Pass, "The cluster has "+plan.To+" already, so EKS Anywhere itself checks its bundle and its license")}, nil
	}
	b, err := c.readBundles(ctx, client)
	unread, err := preflight.Gap(err)
	if err != nil {
		return nil, err
	}
	from, _, _ := fleet.ParseTarget(c.Spec.Version) // the webhook admits only minors
	to, _, _ := fleet.ParseTarget(plan.To)          // the planner wrote it
	var found, licenses []fleet.Result
	for hop := min(from.Minor+1, to.Minor); hop <= to.Minor; hop++ {
		minor := fmt.Sprintf("1.%d", hop)
		result, standardEnd := c.findMinor(b, minor, unread)
		// The controller uses the bundle's date, so that overrides Slipway's own.
		standardEnd = cmp.Or(standardEnd, l.ByKind[Kind].Dates("v"+minor).StandardEnd)
		found, licenses = append(found, result), append(licenses, c.checkLicense(minor, standardEnd, now))
	}
	return []fleet.Result{worst(found), worst(licenses)}, nil
}

// worst returns the first of the most severe results.
func worst(results []fleet.Result) fleet.Result {
	return slices.MinFunc(results, func(a, b fleet.Result) int {
		return a.Outcome.Compare(b.Outcome)
	})
}

// findMinor checks that the bundle has a minor, and returns any end of standard support that it gives.
func (c cluster) findMinor(b bundles, minor, unread string) (_ fleet.Result, standardEnd time.Time) {
	has := display.Strings(b.Spec.Versions, func(v versionsBundle) string { return v.Minor })
	name, i := "Bundles "+b.Meta.Namespace+"/"+b.Meta.Name, slices.Index(has, minor)
	switch {
	case unread != "":
		return fleet.NewResult(CauseBundle, fleet.Unchecked, "The cluster's bundle could not be read: "+unread), standardEnd
	case i < 0:
		r := fleet.NewResult(CauseBundle, fleet.Blocker, "The cluster's bundle lacks "+minor, fleet.Offender{Name: name, Detail: "has only " + strings.Join(has, ", ")})
		if release, err := fleet.ParseVersion(c.Spec.Release); err == nil {
			r.Subject, r.Fix = "EKS Anywhere "+release.Series(), "move to a release whose bundle has "+minor
		}
		return r, standardEnd
	}
	standardEnd, _ = time.Parse(time.DateOnly, b.Spec.Versions[i].StandardEnd) // an old bundle has none
	return fleet.NewResult(CauseBundle, fleet.Pass, name+" has "+minor), standardEnd
}

// licensedSince is the first release whose controller asks for a license.
var licensedSince = fleet.Version{Minor: 22}

// checkLicense does not verify the token's signature, and never shows it.
func (c cluster) checkLicense(minor string, standardEnd, now time.Time) fleet.Result {
	result := func(outcome fleet.Outcome, message string, offenders ...fleet.Offender) fleet.Result {
		return fleet.NewResult(CauseLicense, outcome, message, offenders...)
	}
	release, err := fleet.ParseVersion(c.Spec.Release)
	today, day := now.UTC().Truncate(24*time.Hour), standardEnd.Format(time.DateOnly)
	needs, field := fmt.Sprintf("Standard support for %s ended on %s, so it needs a license", minor, day), "spec.licenseToken of "+c.String()
	switch token := c.Spec.License; {
	case err != nil || release.Compare(licensedSince) < 0 || c.Spec.Datacenter.Kind == "SnowDatacenterConfig":
		return result(fleet.Pass, "EKS Anywhere asks this cluster for no license")
	case standardEnd.IsZero():
		return result(fleet.Unchecked, "Slipway does not know when standard support for "+minor+" ends, after which it needs a license")
	case !standardEnd.Before(today):
		return result(fleet.Pass, minor+" needs no license until "+day)
	case !token.set:
		return result(fleet.Blocker, needs, fleet.Offender{Name: field, Detail: "is not set"})
	case token.end.IsZero():
		return result(fleet.Unchecked, needs, fleet.Offender{Name: field, Detail: "is set, but its end of validity cannot be read"})
	case token.end.Before(today):
		return result(fleet.Blocker, needs, fleet.Offender{Name: field, Detail: "expired on " + token.end.Format(time.DateOnly)})
	}
	return result(fleet.Pass, needs+", and the cluster has one")
}

// license holds the claims of a licenseToken. The token itself is not kept.
type license struct {
	set bool
	end time.Time // zero if it cannot be read
}

func (l *license) UnmarshalJSON(text []byte) error {
	var token string
	var claims struct {
		End time.Time `json:"endValidity"`
	}
	_ = json.Unmarshal(text, &token) // the schema admits only a string
	if parts := strings.Split(token, "."); len(parts) == 3 {
		payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
		_ = json.Unmarshal(payload, &claims) // a token that is no JWT leaves End zero
	}
	*l = license{set: strings.TrimSpace(token) != "", end: claims.End}
	return nil
}
