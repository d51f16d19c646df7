package fleet

import "time"

// ReadinessDay is how many clusters were ready and blocked at the end of a day, in UTC.
type ReadinessDay struct {
	Day            time.Time
	Ready, Blocked int
}

// Days returns one point for each day from the first verdict, or from the start of the history, until today.
func (r Readiness) Days() []ReadinessDay {
	const length = int(ReadinessHistory / day)
	start := r.Now.UTC().Truncate(day).Add(day - ReadinessHistory)
	var changes [length]VerdictCounts
	first := length
	for i := range r.Rows {
		previous := VerdictUnknown
		for _, change := range r.Rows[i].Cluster.History {
			if change.Minor != r.Minor {
				continue
			}
			at := min(max(int(change.At.Sub(start)/day), 0), length-1)
			*changes[at].field(previous)--
			*changes[at].field(change.Verdict)++
			previous, first = change.Verdict, min(first, at)
		}
		*changes[length-1].field(previous)-- // today always agrees with the rows
		*changes[length-1].field(r.Rows[i].Verdict)++
	}
	var days []ReadinessDay
	var sum ReadinessDay
	for i := first; i < length; i++ {
		sum = ReadinessDay{start.Add(time.Duration(i) * day), sum.Ready + changes[i].Ready, sum.Blocked + changes[i].Blocked}
		days = append(days, sum)
	}
	return days
}
