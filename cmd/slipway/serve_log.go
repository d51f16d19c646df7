package main

import (
	"fmt"
	"io"
	"log/slog"

	"slipway/internal/display"
	"slipway/web"
)

func (s *server) logger(to io.Writer) (*slog.Logger, error) {
	options := &slog.HandlerOptions{Level: s.logLevel}
	switch s.logFormat {
	case "text":
		return slog.New(web.LogRequestIDs(slog.NewTextHandler(to, options))), nil
	case "json":
		return slog.New(web.LogRequestIDs(slog.NewJSONHandler(to, options))), nil
	}
	return nil, fmt.Errorf("--log-format must be text or json, not %q", display.Sanitize(s.logFormat))
}
