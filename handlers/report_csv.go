package handlers

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"strings"
	"time"

	"slipway/internal/display"
	"slipway/internal/fleet"
)

var reportColumns = []string{
	"cluster", "clusterId", "wave", "state", "from", "to", "moved", "startedAt", "endedAt", "requestedBy", "approvedBy", "approvals", "exceptions",
	"checks", "checkResults", "reverted", "left", "upgradeIds", "rolloutId", "pullRequests",
}

// reportAsCSV has one row for each cluster. A cell with several items has one on each line.
func reportAsCSV(r fleet.RolloutReport) ([]byte, error) {
	rows := [][]string{reportColumns}
	for _, c := range r.Clusters {
		rows = append(rows, []string{
			asText(c.ClusterName), c.ClusterID, asText(c.WaveName), string(c.State()), asText(c.From), asText(c.Reached()), cellOf(c.Moves, describeMove),
			formatUTC(c.StartedAt, time.RFC3339), formatUTC(c.EndedAt, time.RFC3339),
			asText(r.Requester.Name), asText(approversOf(c)), cellOf(c.Approvals, describeApproval), cellOf(c.Exceptions, describeEvent),
			c.CheckVerdict(), cellOf(c.CheckTotals, describeCheck), c.Reverted(), asText(c.Left), strings.Join(c.UpgradeIDs, " "), r.ID,
			cellOf(c.PullRequests, func(pr fleet.PullRequest) string { return fmt.Sprintf("%s (%s)", pr.URL, pr.State) }),
		})
	}
	return asCSV(rows)
}

func asCSV(rows [][]string) ([]byte, error) {
	text := bytes.NewBufferString("\ufeff") // without the byte-order mark, Excel takes the file for Latin-1
	err := csv.NewWriter(text).WriteAll(rows)
	return text.Bytes(), err
}

func cellOf[T any](items []T, describe func(T) string) string {
	return asText(strings.Join(display.Strings(items, func(item T) string { return display.OneLine(describe(item)) }), "\n"))
}

func describeMove(m fleet.Move) string {
	return fmt.Sprintf("%s: %s → %s (%s)", m.Group, describeImage(m.From), describeImage(m.To), m.State)
}

func describeApproval(a fleet.Approval) string {
	return strings.TrimSuffix(fmt.Sprintf("%s at %s, for the stage %s: %s", approver(a), stamp(a.At), a.Stage, a.Reason), ": ")
}

func describeEvent(e fleet.Event) string {
	return fmt.Sprintf("%s at %s: %s", e.Actor, stamp(e.At), e.Message)
}

func describeCheck(s fleet.CheckSummary) string {
	return fmt.Sprintf("%s: %s. Last %s at %s: %s", s.Last.Check, countResults(s), s.Last.Outcome, stamp(s.Last.At), s.Last.Message)
}
