package demo

import (
	"errors"
	"time"

	"slipway/internal/addons"
	"slipway/internal/config"
	"slipway/internal/eks/ekstypes"
	"slipway/internal/eksa"
	"slipway/internal/fleet"
	"slipway/internal/lifecycle"
)

// Config returns the settings that the demo runs under, with their dates set around now. Its checks and repositories come with the [Fleet].
func Config(now time.Time) (config.Config, error) {
	support, err := lifecycleAt(now)
	known, badAddons := addons.Load(ownAddons(now))
	rules := fleet.Rules{MaxRunning: fleet.DefaultMaxRunning, Calendar: calendarAt(now), Catalog: catalogAt(now), Addons: known}
	return config.Config{Rules: rules, Lifecycle: support, AWS: &config.AWS{
		Regions:  []string{"eu-west-1", "us-east-1"},
		Accounts: []config.Account{{Name: partnerAccount, RoleARN: "arn:aws:iam::222222222222:role/slipway", Regions: []string{"eu-west-1"}}},
		Interval: 20 * time.Second,
	}}, errors.Join(err, badAddons)
}

// partnerAccount is the second AWS account that the sandbox fills.
const partnerAccount = "partner"

const day = 24 * time.Hour

// calendarAt applies only to clusters that the demo does not upgrade. Its window is open for the first ten hours, and its freeze is a week away.
func calendarAt(now time.Time) fleet.Calendar {
	const teams = "team in (api,chat)"
	opens := time.Duration(now.UTC().Add(-time.Hour).Hour()) * time.Hour
	from := now.UTC().Truncate(day).AddDate(0, 0, 7)
	return fleet.Calendar{
		Windows: []fleet.Window{{
			Name: "Daily maintenance", Selector: teams, Zone: time.UTC, Start: opens, End: (opens + 12*time.Hour) % day,
			Days: []time.Weekday{time.Sunday, time.Monday, time.Tuesday, time.Wednesday, time.Thursday, time.Friday, time.Saturday},
		}},
		Freezes: []fleet.Freeze{{Name: "Product launch", Selector: teams, From: from, Until: from.AddDate(0, 0, 3)}},
	}
}

// lifecycleAt shifts the support dates, so that on any day v1.31 has ended, v1.32 is ending, and later versions are supported.
func lifecycleAt(now time.Time) (fleet.Lifecycle, error) {
	shift := now.Truncate(24 * time.Hour).Sub(time.Date(2025, time.December, 15, 0, 0, 0, 0, time.UTC))
	l, err := lifecycle.Load(lifecycle.File{})
	l.ExtendedRate = ekstypes.DefaultExtendedRate
	for i := range l.Releases {
		l.Releases[i].End = l.Releases[i].End.Add(shift)
	}
	for i, r := range l.ByKind[eksa.Kind] {
		if l.ByKind[eksa.Kind][i].End = r.End.Add(shift); !r.ExtendedEnd.IsZero() {
			l.ByKind[eksa.Kind][i].ExtendedEnd = r.ExtendedEnd.Add(shift)
		}
	}
	return l, err
}
