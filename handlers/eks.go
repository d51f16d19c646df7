package handlers

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/jobs/clusters"
	"slipway/views"
)

// EKSList lists the EKS clusters that the inventory found, and starts it if nothing has yet.
func (p *Pages) EKSList(c echo.Context) error { return p.eksList(c, typedProxy(c), nil) }

func (p *Pages) eksList(c echo.Context, proxy string, outcomes []views.EKSImport) error {
	p.VPCs.EnableInventory()
	surveys, err := p.read(c).Surveys(c.Request().Context())
	if err != nil {
		return err
	}
	v := p.view(c)
	return table(c, v, p.read(c).HostedClusters, func(list fleet.List[fleet.HostedListing]) views.Page {
		return v.EKSClusters(list, surveys, proxy, outcomes)
	})
}

// ImportPicked imports the EKS cluster whose button was pressed, or else those that are ticked.
func (p *Pages) ImportPicked(c echo.Context) error {
	proxy, redacted, err1 := p.submittedProxy(c)
	refuse := func(outcomes []views.EKSImport, problem error) error {
		return p.showAgain(c, problem, func(c echo.Context) error { return p.eksList(c, redacted, outcomes) })
	}
	picked, err2 := submittedPicks(c, proxy)
	tool, err3 := fleet.ParseVersionTool(c.FormValue("versionTool"))
	if err := cmp.Or(err1, err2, err3); err != nil {
		return refuse(nil, err)
	}
	imported, err := p.ImportEKS(c.Request().Context(), picked, tool)
	if err != nil {
		return refuse(nil, err)
	}
	outcomes, failures := make([]views.EKSImport, len(imported)), 0
	for i, each := range imported {
		if outcomes[i] = views.EKSImport(each); each.Failure != nil {
			failures++
		}
	}
	if failures > 0 {
		return refuse(outcomes, fault.Errorf(fault.Invalid, "%d of %s could not be imported", failures, display.Count(len(picked), "cluster")))
	}
	return seeOther(c, (&url.URL{Path: views.EKSPath, RawQuery: c.QueryParams().Encode()}).String())
}

func submittedPicks(c echo.Context, proxy fleet.ProxyURL) (picked []fleet.Access, err error) {
	keys := []string{c.FormValue("only")}
	if keys[0] == "" {
		keys = slices.Compact(slices.Sorted(slices.Values(c.Request().PostForm["picked"])))
	}
	if len(keys) == 0 {
		return nil, fault.Errorf(fault.Invalid, "no cluster is ticked")
	}
	for _, key := range keys {
		account, rest, _ := strings.Cut(key, "/")
		region, name, _ := strings.Cut(rest, "/")
		access, err := ParseEKSAccess(name, account, region, proxy)
		if err != nil {
			return nil, err
		}
		picked = append(picked, access)
	}
	return picked, nil
}

// ImportEKS imports EKS clusters as the caller. It logs internal errors, whose details the caller does not see.
func (s Services) ImportEKS(ctx context.Context, picked []fleet.Access, tool fleet.Tool) ([]clusters.ImportResult, error) {
	outcomes, err := s.Clusters.ImportHosted(ctx, CallerOf(ctx).User, picked, tool)
	for _, each := range outcomes {
		if fault.CodeOf(each.Failure) == fault.Internal && ctx.Err() == nil {
			s.Log.ErrorContext(ctx, "import failed", "eksName", each.Access.CloudName, "scope", each.Access.Scope.String(), "error", each.Failure)
		}
	}
	return outcomes, err
}

// ExtendedSupportCost returns the clusters that pay for extended support, or soon will.
func (s Services) ExtendedSupportCost(ctx context.Context) (fleet.ExtendedSupportCost, error) {
	now := s.Now()
	due, err := s.Read(ctx).PastStandardSupport(ctx, now.Add(fleet.SupportNotice))
	return s.Lifecycle.ExtendedSupportCost(due, now), err
}
