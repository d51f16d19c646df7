package handlers

import (
	"cmp"
	"net/http"

	"github.com/labstack/echo/v4"

	"slipway/internal/fault"
	"slipway/jobs"
	"slipway/views"
)

var statuses = map[fault.Code]int{
	fault.Invalid:         http.StatusUnprocessableEntity,
	fault.Unauthenticated: http.StatusUnauthorized,
	fault.Forbidden:       http.StatusForbidden,
	fault.NotFound:        http.StatusNotFound,
	fault.WrongMethod:     http.StatusMethodNotAllowed,
	fault.Conflict:        http.StatusConflict,
	fault.TooLarge:        http.StatusRequestEntityTooLarge,
	fault.TooMany:         http.StatusTooManyRequests,
	fault.Unavailable:     http.StatusServiceUnavailable,
	fault.Refused:         http.StatusFailedDependency,
}

// Status returns the HTTP status of an error, for pages and for JSON alike.
func Status(err error) int {
	return cmp.Or(statuses[fault.CodeOf(err)], http.StatusInternalServerError)
}

// Error renders an error page. If the request was for the page of a rejected form, it shows that form's error instead.
func (p *Pages) Error(c echo.Context, err error) error {
	requestID := jobs.RequestID(c.Request().Context())
	if form := p.restoreForm(c); form.problem != nil {
		err, requestID = form.problem, form.requestID
	} else if history, removed := p.historyOfRemoved(c, err); removed {
		return seeOther(c, history)
	}
	v, status := p.view(c), Status(err)
	failure := views.Failure{Status: status, Message: fault.MessageOf(err), RequestID: requestID}
	return write(c, v, status, v.Error(failure))
}

// historyOfRemoved returns the URL of a cluster's audit trail, if the request is for a removed cluster that the caller may see.
// Links in upgrades, notices and the audit trail outlive the cluster.
func (p *Pages) historyOfRemoved(c echo.Context, failure error) (path string, ok bool) {
	ctx := c.Request().Context()
	if fault.CodeOf(failure) != fault.NotFound || c.Request().Method != http.MethodGet || c.Path() != views.ClusterPath(":id") || IsLive(ctx) {
		return "", false
	}
	cluster, err := p.Read(ctx).ClusterRef(ctx, c.Param("id"))
	return views.HistoryPath(cluster.ID), err == nil && cluster.Removed
}
