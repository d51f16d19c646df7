package handlers

import (
	"cmp"
	"strconv"
	"strings"

	"slipway/db"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/selector"
	"slipway/views"
)

// clusterIndex finds a cluster by its ID or its case-folded name.
type clusterIndex map[string]fleet.Candidate

func indexClusters(candidates []fleet.Candidate) clusterIndex {
	d := clusterIndex{}
	for _, c := range candidates {
		d[db.Fold(c.Name)] = c
	}
	for _, c := range candidates {
		d[c.ID] = c
	}
	return d
}

// ids parses a list of names and IDs. Spaces separate them too, unless the entry is a known name. On an error, it still returns the IDs that it found.
func (d clusterIndex) ids(typed string) (ids []string, err error) {
	for entry := range strings.FieldsFuncSeq(typed, func(r rune) bool { return r == ',' || r == '\n' }) {
		names := []string{entry}
		if _, whole := d[db.Fold(entry)]; !whole {
			names = strings.Fields(entry)
		}
		for _, name := range names {
			if c, known := d[db.Fold(name)]; known {
				ids = append(ids, c.ID)
			} else if err == nil {
				err = fault.Errorf(fault.Invalid, "no cluster has the name or the ID %q", display.Sanitize(name))
			}
		}
	}
	return ids, err
}

// wave parses a wave's fields. On an error, it still returns what it could parse.
func (d clusterIndex) wave(typed views.WaveForm) (fleet.WaveSpec, error) {
	selector, err1 := selector.Parse(typed.Selector)
	ids, err2 := d.ids(typed.Clusters)
	concurrency, err3 := parseCount("concurrency", typed.Concurrency)
	soak, err4 := ParseSoak(typed.Soak)
	err := cmp.Or(err1, err2, err3, err4)
	if err == nil && selector != "" && len(ids) > 0 {
		err = fault.Errorf(fault.Invalid, "it has both a selector and a list of clusters: choose one")
	}
	return fleet.WaveSpec{Name: typed.Name, Selector: selector, ClusterIDs: ids, Concurrency: concurrency, Soak: soak, Approval: typed.Approval}, err
}

func (d clusterIndex) waves(typed []views.WaveForm) (waves []fleet.WaveSpec, err error) {
	for i, form := range typed {
		wave, err := d.wave(form)
		if err == nil && form.Blank() {
			err = fault.Errorf(fault.Invalid, "it picks no cluster: give a selector or a list of clusters, or remove the wave")
		}
		if err != nil {
			return nil, fleet.InWave(i, err)
		}
		waves = append(waves, wave)
	}
	return waves, nil
}

// forms writes waves as a person would type them.
func (d clusterIndex) forms(waves []fleet.WaveSpec) (forms []views.WaveForm) {
	for _, w := range waves {
		names := display.Strings(w.ClusterIDs, func(id string) string { return cmp.Or(d[id].Name, id) })
		forms = append(forms, views.WaveForm{
			Name: w.Name, Selector: string(w.Selector), Clusters: strings.Join(names, ", "),
			Concurrency: strconv.Itoa(w.Concurrency), Soak: views.Soak(w.Soak), Approval: w.Approval,
		})
	}
	return forms
}
