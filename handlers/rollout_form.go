package handlers

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"slipway/db"
	"slipway/internal/fleet"
	"slipway/views"
)

// RolloutForm offers the form for a new rollout.
func (p *Pages) RolloutForm(c echo.Context) error {
	return p.withForm(c, func(f *views.RolloutForm, _ directory) error {
		f.Waves = make([]views.WaveForm, 2)
		return nil
	})
}

// EditRolloutForm answers every button of that form but the last. With no button, it only shows what the waves match.
func (p *Pages) EditRolloutForm(c echo.Context) error {
	ctx := c.Request().Context()
	return p.withForm(c, func(f *views.RolloutForm, clusters directory) error {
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
		case "save":
			waves, err := clusters.waves(f.Waves)
			if err != nil {
				return err
			}
			pattern, err := p.Rollouts.SavePattern(ctx, CallerOf(ctx).User, f.SaveAs, waves)
			if err != nil {
				return err
			}
			f.Pattern, f.Done = pattern.Name, "Saved the pattern "+pattern.Name
		case "delete":
			if err := p.Rollouts.DeletePattern(ctx, CallerOf(ctx).User, f.Pattern); err != nil {
				return err
			}
			f.Done = "Deleted the pattern " + f.Pattern
		}
		return nil
	})
}

// RequestRollout has a rollout previewed.
func (p *Pages) RequestRollout(c echo.Context) error {
	ctx, f := c.Request().Context(), submittedForm(c)
	candidates, err := p.candidates(ctx)
	if err != nil {
		return err
	}
	waves, err1 := directoryOf(candidates).waves(f.Waves)
	tolerance, err2 := parseCount("tolerance", f.Tolerance)
	var r fleet.Rollout
	if err = cmp.Or(err1, err2); err == nil {
		r, err = p.Rollouts.Request(ctx, CallerOf(ctx).User, fleet.RolloutRequest{Version: f.Version, Waves: waves, Tolerance: tolerance})
	}
	if err != nil {
		return p.withForm(c, func(*views.RolloutForm, directory) error { return err })
	}
	return seeOther(c, views.RolloutPath(r.ID))
}

// withForm shows the form as it was sent, after an edit, with the clusters that each wave matches.
func (p *Pages) withForm(c echo.Context, edit func(*views.RolloutForm, directory) error) (err error) {
	ctx, f := c.Request().Context(), submittedForm(c)
	if f.Fleet, err = p.candidates(ctx); err != nil {
		return err
	}
	clusters := directoryOf(f.Fleet)
	problem := edit(&f, clusters)
	if f.Patterns, err = p.Read(ctx).Patterns(ctx); err != nil {
		return err
	}
	if f.Catalog = p.Rules.Catalog; len(f.Waves) == 0 {
		f.Waves = make([]views.WaveForm, 1)
	}

	waves := make([]fleet.WaveSpec, len(f.Waves))
	for i := range f.Waves {
		if waves[i], err = clusters.wave(f.Waves[i]); err != nil {
			f.Waves[i].Problem = fleet.MessageOf(err)
		}
	}
	picked, _ := fleet.Assign(waves, f.Fleet) // it names one mistake, and the page marks each where it is
	for i := range f.Waves {
		f.Waves[i].Matches = picked[i]
	}
	v := p.visit(c)
	return render(c, v, v.NewRollout(f), problem)
}

// candidates returns the clusters that the caller may put in a rollout.
func (p *Pages) candidates(ctx context.Context) ([]fleet.Candidate, error) {
	return p.DB.Within(CallerOf(ctx).User.Reach(fleet.Operator)).Candidates(ctx)
}

func submittedForm(c echo.Context) views.RolloutForm {
	typed := c.Request().PostForm
	f := views.RolloutForm{Version: typed.Get("version"), Tolerance: typed.Get("tolerance"), Pattern: typed.Get("pattern"), SaveAs: typed.Get("saveAs")}
	for i := 0; i <= fleet.MaxWaves && typed.Has(views.WaveField(i, "name")); i++ { // one too many, so that it is refused
		field := func(name string) string { return typed.Get(views.WaveField(i, name)) }
		f.Waves = append(f.Waves, views.WaveForm{
			Name: field("name"), Selector: field("selector"), Clusters: field("clusters"),
			Concurrency: field("concurrency"), Soak: field("soak"), Approval: field("approval") != "",
		})
	}
	return f
}

// parseCount takes empty text for zero.
func parseCount(noun, typed string) (int, error) {
	n, err := strconv.Atoi(cmp.Or(strings.TrimSpace(typed), "0"))
	if err != nil {
		return 0, fleet.Errorf(fleet.Invalid, "the %s must be a whole number, not %q", noun, fleet.Quote(typed))
	}
	return n, nil
}

// directory finds a cluster by its ID or its name, folded.
type directory map[string]fleet.Candidate

func directoryOf(candidates []fleet.Candidate) directory {
	d := directory{}
	for _, c := range candidates {
		d[db.Fold(c.Name)] = c
	}
	for _, c := range candidates {
		d[c.ID] = c
	}
	return d
}

// ids reads a list of names and IDs. A space parts two of them, unless it is inside a name. With an error, it still returns those that it knows.
func (d directory) ids(typed string) (ids []string, err error) {
	for entry := range strings.FieldsFuncSeq(typed, func(r rune) bool { return r == ',' || r == '\n' }) {
		names := []string{entry}
		if _, whole := d[db.Fold(entry)]; !whole {
			names = strings.Fields(entry)
		}
		for _, name := range names {
			if c, known := d[db.Fold(name)]; known {
				ids = append(ids, c.ID)
			} else if err == nil {
				err = fleet.Errorf(fleet.Invalid, "no cluster has the name or the ID %q", fleet.Quote(name))
			}
		}
	}
	return ids, err
}

// wave returns as much as it could read along with its error.
func (d directory) wave(typed views.WaveForm) (fleet.WaveSpec, error) {
	selector, err1 := fleet.ParseSelector(typed.Selector)
	ids, err2 := d.ids(typed.Clusters)
	concurrency, err3 := parseCount("concurrency", typed.Concurrency)
	soak, err4 := ParseSoak(typed.Soak)
	err := cmp.Or(err1, err2, err3, err4)
	if err == nil && selector != "" && len(ids) > 0 {
		err = fleet.Errorf(fleet.Invalid, "it has both a selector and a list of clusters: choose one")
	}
	return fleet.WaveSpec{Name: typed.Name, Selector: selector, ClusterIDs: ids, Concurrency: concurrency, Soak: soak, Approval: typed.Approval}, err
}

func (d directory) waves(typed []views.WaveForm) (waves []fleet.WaveSpec, err error) {
	for i, form := range typed {
		wave, err := d.wave(form)
		if err == nil && form.Blank() {
			err = fleet.Errorf(fleet.Invalid, "it picks no cluster: give a selector or a list of clusters, or remove the wave")
		}
		if err != nil {
			return nil, fleet.InWave(i, err)
		}
		waves = append(waves, wave)
	}
	return waves, nil
}

// forms writes waves as a person would type them.
func (d directory) forms(waves []fleet.WaveSpec) (forms []views.WaveForm) {
	for _, w := range waves {
		names := make([]string, len(w.ClusterIDs))
		for i, id := range w.ClusterIDs {
			names[i] = cmp.Or(d[id].Name, id)
		}
		forms = append(forms, views.WaveForm{
			Name: w.Name, Selector: string(w.Selector), Clusters: strings.Join(names, ", "),
			Concurrency: strconv.Itoa(w.Concurrency), Soak: views.Soak(w.Soak), Approval: w.Approval,
		})
	}
	return forms
}
