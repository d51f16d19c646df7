package handlers

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"slipway/internal/fleet"
	"slipway/internal/input"
	"slipway/views"
)

// Audit lists the audit trail.
func (p *Pages) Audit(c echo.Context) error {
	actions, err := p.read(c).AuditActions(c.Request().Context())
	if err != nil {
		return err
	}
	v := p.view(c)
	return table(c, v, p.read(c).Audit, func(events fleet.List[fleet.Event]) views.Page { return v.Audit(events, actions) })
}

// DownloadAudit sends all of the audit trail that the page's filters match.
func (p *Pages) DownloadAudit(c echo.Context) error {
	q, err := queryOf(c)
	if err != nil {
		return err
	}
	return p.ExportAudit(c.Request().Context(), c.Response(), q, c.QueryParam("format"))
}

// Event is an event in JSON, for the API and for an export alike.
type Event struct {
	At          time.Time `json:"at"`
	Actor       string    `json:"actor"`
	Action      string    `json:"action,omitempty" doc:"As in upgrade.approve. Mere progress has none."`
	Message     string    `json:"message"`
	ClusterID   string    `json:"clusterId,omitempty"`
	ClusterName string    `json:"clusterName,omitempty"`
	UpgradeID   string    `json:"upgradeId,omitempty"`
	RolloutID   string    `json:"rolloutId,omitempty"`
}

// EventOf returns what is stored of an event.
func EventOf(e fleet.Event) Event {
	return Event{At: e.At, Actor: e.Actor, Action: e.Action, Message: e.Message, ClusterID: e.ClusterID, ClusterName: e.ClusterName, UpgradeID: e.UpgradeID, RolloutID: e.RolloutID}
}

// The content types of an export.
const (
	CSV       = "text/csv; charset=utf-8"
	JSONLines = "application/jsonl"
)

var exports = map[string]struct {
	contentType, header string
	write               func(io.Writer, []fleet.Event) error
}{
	// Without the byte-order mark, Excel takes the file for Latin-1.
	"csv":   {CSV, "\ufeffat,actor,action,message,clusterId,clusterName,upgradeId,rolloutId\n", writeCSV},
	"jsonl": {JSONLines, "", writeJSONLines},
}

// batchTimeout replaces the server's timeout for a whole response, which a long export would exceed.
const batchTimeout = time.Minute

// ExportAudit sends all that a query matches, oldest first. It returns an error only if it has sent nothing.
func (s Services) ExportAudit(ctx context.Context, w http.ResponseWriter, q fleet.Query, format string) error {
	format, err := input.ParseChoice("format", format, []string{"csv", "jsonl"})
	if err != nil {
		return err
	}
	format = cmp.Or(format, "csv")
	read, export, begun := s.Read(ctx), exports[format], false
	var text bytes.Buffer
	err = read.WalkAudit(ctx, q, func(batch []fleet.Event) error {
		text.Reset()
		// Encoding takes longer than reading. Sending is not throttled, so a slow download holds no slot.
		err := read.Throttle(ctx, func() error { return export.write(&text, batch) })
		if err == nil {
			err = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(batchTimeout))
		}
		if err == nil && !begun {
			begun = true
			w.Header().Set(echo.HeaderContentType, export.contentType)
			w.Header().Set(echo.HeaderContentDisposition, `attachment; filename="slipway-audit.`+format+`"`)
			_, err = io.WriteString(w, export.header)
		}
		if err == nil {
			_, err = text.WriteTo(w)
		}
		return err
	})
	if err != nil && begun {
		s.Log.WarnContext(ctx, "an export of the audit trail broke off", "error", err)
		panic(http.ErrAbortHandler) // otherwise a truncated export would look complete
	}
	return err
}

func writeCSV(w io.Writer, events []fleet.Event) error {
	rows := make([][]string, len(events))
	for i, e := range events {
		rows[i] = []string{e.At.UTC().Format(time.RFC3339Nano), asText(e.Actor), e.Action, asText(e.Message), e.ClusterID, asText(e.ClusterName), e.UpgradeID, e.RolloutID}
	}
	return csv.NewWriter(w).WriteAll(rows)
}

func writeJSONLines(w io.Writer, events []fleet.Event) error {
	for _, e := range events {
		if err := json.NewEncoder(w).Encode(EventOf(e)); err != nil {
			return err
		}
	}
	return nil
}

var (
	notText = regexp.MustCompile(`^[^\pL(]`)
	// A spreadsheet that splits cells at semicolons or tabs could find a formula inside a field.
	innerFormula = regexp.MustCompile(`([;\t\r\n][\s"]*)([-+=@])`)
)

// asText puts an apostrophe before what a spreadsheet would take for a formula, a number or a date.
func asText(cell string) string {
	return notText.ReplaceAllString(innerFormula.ReplaceAllString(strings.Map(sanitizeRune, cell), "$1'$2"), "'$0")
}
