package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/labstack/echo/v4"

	"slipway/handlers"
	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/input"
)

const (
	maxBody = 256 << 10
	// Only an admin sends a kubeconfig. JSON may double its size, by escaping.
	maxAdminBody = 2*fleet.MaxKubeconfig + maxBody
	// Decoding and validating a value costs far more memory than its text. The largest rollout has about 12,000 values.
	maxJSONValues = 20_000
)

func readBody(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if c.Request().Method != http.MethodGet {
			if err := bufferBody(c); err != nil {
				return err
			}
		}
		return next(c)
	}
}

// bufferBody reads the whole body into memory, up to a limit, and parses it if it is a form.
func bufferBody(c echo.Context) error {
	r := c.Request()
	limit, tooLarge := int64(maxBody), fault.Errorf(fault.TooLarge, "the request is larger than the limit of %d KiB", maxBody>>10)
	if handlers.CallerOf(r.Context()).User.Role == account.Admin {
		limit, tooLarge = maxAdminBody, fault.Errorf(fault.TooLarge,
			"the request is larger than the limit of %g MiB: a kubeconfig may be up to %d MiB", float64(maxAdminBody)/(1<<20), fleet.MaxKubeconfig>>20)
	}
	if r.ContentLength > limit {
		return tooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(c.Response().Writer, r.Body, limit))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return tooLarge
	} else if err != nil {
		return fault.Errorf(fault.Invalid, "the request was cut short")
	}
	if isAPI(r) {
		body = input.Text(body)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))

	if isAPI(r) && hasTooManyValues(body) {
		return fault.Errorf(fault.TooLarge, "the request has more keys and values than the limit of %d", maxJSONValues)
	}
	if !isAPI(r) && parseForm(r, limit) != nil {
		return fault.Errorf(fault.Invalid, "the form cannot be read")
	}
	return nil
}

// hasTooManyValues reports false for invalid JSON, which the API rejects later.
func hasTooManyValues(body []byte) bool {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	for values := 0; values <= maxJSONValues; {
		if token, err := decoder.Token(); err != nil {
			return false
		} else if token != json.Delim('}') && token != json.Delim(']') {
			values++
		}
	}
	return true
}

// parseForm fails if any field is malformed. ParseMultipartForm alone would silently drop that field.
func parseForm(r *http.Request, limit int64) error {
	if err := r.ParseForm(); err != nil {
		return err
	}
	if err := r.ParseMultipartForm(limit); !errors.Is(err, http.ErrNotMultipart) {
		return err
	}
	return nil
}
