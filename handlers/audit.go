package handlers

import "github.com/labstack/echo/v4"

// Audit lists the audit trail.
func (p *Pages) Audit(c echo.Context) error {
	v := p.visit(c)
	return table(c, v, p.Read().Audit, v.Audit)
}
