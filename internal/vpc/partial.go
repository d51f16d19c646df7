package vpc

import (
	"slices"
	"time"
)

// carryOver copies from the previous read whatever this read failed to look up.
func (v *VPC) carryOver(old VPC) {
	if v.OccupantsProblem != "" {
		v.KeptOccupants, v.OccupantsKeptFrom = old.allOccupants()
	}
	if v.SharedProblem == "" {
		return
	}
	from := old.SharedKeptFrom
	if from.IsZero() {
		from = old.ReadAt
	}
	if len(v.Databases) == 0 && len(old.Databases) > 0 {
		v.Databases, v.SharedKeptFrom = old.Databases, from
	}
	if len(v.Buckets) == 0 && len(old.Buckets) > 0 {
		v.Buckets, v.SharedKeptFrom = old.Buckets, from
	}
}

// allOccupants returns the last complete list of occupants and when it was read. The time is zero if no list was ever complete.
func (v VPC) allOccupants() ([]Occupant, time.Time) {
	if v.OccupantsProblem != "" {
		return v.KeptOccupants, v.OccupantsKeptFrom
	}
	return v.Occupants, v.ReadAt
}

// UnseenOccupants returns the occupants in the last complete list that the latest, incomplete read did not show.
func (v VPC) UnseenOccupants() []Occupant {
	return slices.DeleteFunc(slices.Clone(v.KeptOccupants), func(kept Occupant) bool {
		return slices.ContainsFunc(v.Occupants, func(o Occupant) bool { return o.Name == kept.Name })
	})
}
