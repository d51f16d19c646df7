package handlers

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"

	"slipway/views"
)

// Pages are tested over HTTP, in package web. These are the cases that no request can bring about.

func TestAPageThatFailsHalfwaySendsNothing(t *testing.T) {
	broken := errors.New("broken")
	page := views.Page{Content: templ.ComponentFunc(func(_ context.Context, w io.Writer) error {
		_, err := io.WriteString(w, "the first half")
		return errors.Join(err, broken)
	})}
	c := echo.New().NewContext(httptest.NewRequestWithContext(WithLive(t.Context(), new(Live)), http.MethodGet, "/", nil), httptest.NewRecorder())
	if err := render(c, views.View{}, page, nil); !errors.Is(err, broken) || c.Response().Committed {
		t.Errorf("got %v, after sending %d bytes", err, c.Response().Size)
	}
}

func TestAnInternalErrorBehindAFormIsPassedOnToBeLogged(t *testing.T) {
	cause := errors.New("the disk is full")
	c := echo.New().NewContext(httptest.NewRequestWithContext(WithLive(t.Context(), new(Live)), http.MethodPost, "/", nil), httptest.NewRecorder())
	if err := render(c, views.View{}, views.Page{Content: templ.NopComponent}, cause); !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
}
