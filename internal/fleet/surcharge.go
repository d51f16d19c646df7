package fleet

import "time"

// EKSSupport is Amazon's calendar for a cluster's minor.
type EKSSupport struct {
	StandardEnd time.Time `json:"standardEnd,omitzero"` // zero if it is unknown
	ExtendedEnd time.Time `json:"extendedEnd,omitzero"`
	// Declined is set if EKS upgrades the cluster by itself when standard support ends, and charges nothing more.
	Declined bool `json:"declined,omitempty"`
}

func (s EKSSupport) at(now time.Time) Support {
	switch {
	case s.StandardEnd.IsZero():
		return Support{State: SupportUnknown}
	case now.Before(s.StandardEnd), s.Declined:
		return supportUntil(s.StandardEnd, now)
	case now.Before(s.ExtendedEnd):
		return Support{SupportExtended, s.ExtendedEnd}
	}
	return Support{SupportEnded, s.ExtendedEnd}
}

func (f *Findings) eksSupport(e EKSCluster, now time.Time) {
	support := e.Support.at(now)
	then := "after that it is charged for extended support"
	if e.Support.Declined {
		then = "EKS then upgrades the control plane by itself"
	}
	switch day := support.End.Format(time.DateOnly); support.State {
	case SupportEnding:
		f.Add(CheckSupport, e.Version, "standard support for EKS %s ends on %s: %s", e.Version, day, then)
	case SupportExtended:
		f.Add(CheckSupport, e.Version, "EKS %s is in extended support, which is charged for and ends on %s", e.Version, day)
	case SupportEnded:
		f.Add(CheckSupport, e.Version, "support for EKS %s ended on %s: EKS may upgrade the control plane at any time", e.Version, day)
	}
}

// DefaultExtendedRate is what extended support adds to the price of a cluster, in US dollars an hour.
const DefaultExtendedRate = 0.50

const hoursInAMonth = 730 // as AWS reckons

// ExtendedSupportCost are the clusters that pay for extended support, or soon will.
type ExtendedSupportCost struct {
	Paying, Soon []Cluster
	Monthly      float64 // US dollars for one cluster
}

// ExtendedSupportCost sorts clusters by what they pay, and keeps their order.
func (l Lifecycle) ExtendedSupportCost(clusters []Cluster, now time.Time) ExtendedSupportCost {
	s := ExtendedSupportCost{Monthly: l.ExtendedRate * hoursInAMonth}
	for _, c := range clusters {
		switch state := c.EKS.Support.at(now).State; {
		case c.EKS.Support.Declined:
		case state == SupportEnding:
			s.Soon = append(s.Soon, c)
		case state == SupportExtended, state == SupportEnded:
			s.Paying = append(s.Paying, c)
		}
	}
	return s
}

// Sum returns what the clusters cost a month now, and how much more once the others pay too.
func (s ExtendedSupportCost) Sum() (now, more float64) {
	return s.Monthly * float64(len(s.Paying)), s.Monthly * float64(len(s.Soon))
}
