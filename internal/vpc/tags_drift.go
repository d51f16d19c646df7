package vpc

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"slipway/internal/display"
)

// Drift lists where the tags differ from any of Slipway's claims.
func (v VPC) Drift() (drift []string) {
	for _, c := range v.Claims {
		drift = append(drift, v.DriftOf(c)...)
	}
	return drift
}

// DriftOf lists where the tags differ from a claim. It is empty while a stale read could explain the difference.
func (v VPC) DriftOf(c Claim) []string {
	if c.State != Claimed || !c.Confirmed && !v.lagOver(c) {
		return nil
	}
	return v.differences(c)
}

// differences lists where the tags are not as the claim wrote them.
func (v VPC) differences(c Claim) (found []string) {
	if v.Gone {
		return []string{fmt.Sprintf("AWS no longer lists %s in %s", v.ID, v.Scope)}
	}
	if _, hasPrimary := v.Holder(Primary); !hasPrimary {
		found = append(found, v.ID+" has lost its primary, so any provisioner may take it")
	}
	actual := v.tagsByID()
	for _, w := range []TagWrite{v.slotWrite(c), v.sharedWrite(c)} {
		for _, id := range w.Resources {
			for _, key := range slices.Sorted(maps.Keys(w.Tags)) {
				if value, ok := actual[id][key]; !ok {
					found = append(found, fmt.Sprintf("%s lacks %s=%s", id, key, w.Tags[key]))
				} else if value != w.Tags[key] {
					found = append(found, fmt.Sprintf("%s has %s=%s, not %s", id, key, cmp.Or(display.Sanitize(value), `""`), w.Tags[key]))
				}
			}
		}
	}
	return append(found, v.missingNames(c)...)
}
