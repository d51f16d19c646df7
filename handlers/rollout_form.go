package handlers

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/views"
)

// RolloutForm offers the form for a new rollout.
func (p *Pages) RolloutForm(c echo.Context) error {
	if redirected, err := p.assignFormID(c); redirected {
		return err
	}
	f := submittedForm(c)
	if from := c.QueryParam("from"); from != "" && len(f.Waves) == 0 {
		return p.copyRollout(c, from)
	}
	if len(f.Waves) == 0 {
		f.Waves, f.Patch = make([]views.WaveForm, 2), c.QueryParam("patch") != ""
	}
	return p.rolloutForm(c, f)
}

// copyRollout fills the form in with what an earlier rollout asked for.
func (p *Pages) copyRollout(c echo.Context, id string) error {
	r, err1 := p.read(c).RolloutWithoutMembers(c.Request().Context(), id)
	clusters, err2 := p.read(c).Candidates(c.Request().Context())
	if err := cmp.Or(err1, err2); err != nil {
		return err
	}
	waves := make([]fleet.WaveSpec, len(r.Waves))
	for i, w := range r.Waves {
		waves[i] = w.WaveSpec
	}
	return p.rolloutForm(c, views.RolloutForm{
		Name: r.Name, Version: r.Version, Patch: r.Patch, Tolerance: strconv.Itoa(r.Tolerance), Waves: indexClusters(clusters).forms(waves), Done: "Copied from " + r.Title(),
	})
}

// EditRolloutForm handles every button of the rollout form except Preview. Without a button, it only updates the waves' matches.
func (p *Pages) EditRolloutForm(c echo.Context) error {
	p.keepDraft(c)
	candidates, err := p.candidates(c.Request().Context())
	if err != nil {
		return err
	}
	f := submittedForm(c)
	problem := p.pressButton(c, &f, indexClusters(candidates))
	return p.showAgain(c, problem, func(c echo.Context) error { return p.rolloutForm(c, f) })
}

func (p *Pages) pressButton(c echo.Context, f *views.RolloutForm, clusters clusterIndex) error {
	ctx := c.Request().Context()
	switch c.QueryParam("do") {
	case "add":
		f.Waves = append(f.Waves, views.WaveForm{})[:min(len(f.Waves)+1, fleet.MaxWaves)]
	case "remove":
		if i, err := strconv.Atoi(c.QueryParam("wave")); err == nil && i >= 0 && i < len(f.Waves) {
			f.Waves = slices.Delete(f.Waves, i, i+1)
		}
	case "load":
		pattern, err := p.NamedPattern(ctx, f.Pattern)
		if err != nil {
			return err
		}
		f.Waves, f.SaveAs, f.Done = clusters.forms(pattern.Waves), pattern.Name, "Loaded the pattern "+pattern.Name
		f.AsOf = p.Now().UnixMilli()
	case "save":
		waves, err := clusters.waves(f.Waves)
		if err != nil {
			return err
		}
		pattern, err := p.Rollouts.SavePattern(unlessPatternIsNewer(ctx, f, f.SaveAs), CallerOf(ctx).User, f.SaveAs, waves)
		if err != nil {
			return err
		}
		f.Pattern, f.AsOf, f.Done = pattern.Name, pattern.SavedAt.UnixMilli(), "Saved the pattern "+pattern.Name
	case "delete":
		if err := p.Rollouts.DeletePattern(unlessPatternIsNewer(ctx, f, f.Pattern), CallerOf(ctx).User, f.Pattern); err != nil {
			return err
		}
		f.Done = "Deleted the pattern " + f.Pattern
	}
	return nil
}

// unlessPatternIsNewer rejects replacing or deleting a pattern that was saved after the form was rendered. A second attempt succeeds.
func unlessPatternIsNewer(ctx context.Context, f *views.RolloutForm, name string) context.Context {
	return db.WithPrecondition(ctx, func(r db.Reader) error {
		pattern, err := r.Pattern(ctx, strings.TrimSpace(name))
		switch {
		case err != nil && fault.CodeOf(err) != fault.NotFound:
			return err
		case f.AsOf == 0 || pattern.SavedAt.UnixMilli() <= f.AsOf:
			return nil
		}
		f.AsOf = pattern.SavedAt.UnixMilli()
		return fault.Errorf(fault.Conflict, "%s saved the pattern %s after this form was filled in. Load it to see their waves, or press the button again to drop them", pattern.SavedBy, pattern.Name)
	})
}

// RequestRollout creates a rollout, which starts by planning its preview.
func (p *Pages) RequestRollout(c echo.Context) error {
	ctx, f := c.Request().Context(), submittedForm(c)
	candidates, err := p.candidates(ctx)
	if err != nil {
		return err
	}
	waves, err1 := indexClusters(candidates).waves(f.Waves)
	tolerance, err2 := parseCount("tolerance", f.Tolerance)
	var r fleet.Rollout
	if err = cmp.Or(err1, err2); err == nil {
		r, err = p.Rollouts.Request(ctx, CallerOf(ctx).User, fleet.RolloutRequest{Name: f.Name, Version: f.Version, Patch: f.Patch, Waves: waves, Tolerance: tolerance})
	}
	if err != nil {
		return err
	}
	p.keepForBack(c)
	return seeOther(c, views.RolloutPath(r.ID))
}

// rolloutForm shows the form, with the clusters that each wave matches.
func (p *Pages) rolloutForm(c echo.Context, f views.RolloutForm) (err error) {
	ctx := c.Request().Context()
	f.AsOf = cmp.Or(f.AsOf, p.Now().UnixMilli())
	f.Waves = slices.Clone(f.Waves) // each load of the page starts from the same form
	if f.Fleet, err = p.candidates(ctx); err != nil {
		return err
	}
	clusters := indexClusters(f.Fleet)
	if f.Patterns, err = p.Read(ctx).Patterns(ctx); err != nil {
		return err
	}
	if f.Catalog = p.Rules().Catalog; len(f.Waves) == 0 {
		f.Waves = make([]views.WaveForm, 1)
	}

	waves := make([]fleet.WaveSpec, len(f.Waves))
	for i := range f.Waves {
		if waves[i], err = clusters.wave(f.Waves[i]); err != nil {
			f.Waves[i].Problem = fault.MessageOf(err)
		}
	}
	picked, _ := fleet.Assign(waves, fleet.RolloutRequest{Patch: f.Patch}.Among(f.Fleet)) // its error names only the first mistake, and the page marks them all
	for i := range f.Waves {
		f.Waves[i].Matches, f.Waves[i].Rest = picked[i], fleet.TakesTheRest(waves, i)
	}
	v := p.view(c)
	return render(c, v, v.NewRollout(f), nil)
}

// candidates returns the clusters that the caller may put in a rollout.
func (p *Pages) candidates(ctx context.Context) ([]fleet.Candidate, error) {
	return p.DB.Within(CallerOf(ctx).User.Clusters(account.Operator)).Candidates(ctx)
}

func submittedForm(c echo.Context) views.RolloutForm {
	typed := c.Request().PostForm
	f := views.RolloutForm{
		Name: typed.Get("name"), Version: typed.Get("version"), Tolerance: typed.Get("tolerance"), Pattern: typed.Get("pattern"), SaveAs: typed.Get("saveAs"),
		Patch: typed.Get("patch") != "",
	}
	f.AsOf, _ = strconv.ParseInt(typed.Get("asOf"), 10, 64)                         // absent unless a browser sent the form
	for i := 0; i <= fleet.MaxWaves && typed.Has(views.WaveField(i, "name")); i++ { // one too many, so that it is refused
		field := func(name string) string { return typed.Get(views.WaveField(i, name)) }
		f.Waves = append(f.Waves, views.WaveForm{
			Name: field("name"), Selector: field("selector"), Clusters: field("clusters"),
			Concurrency: field("concurrency"), Soak: field("soak"), Approval: field("approval") != "",
		})
	}
	return f
}
