package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"

	"slipway/internal/display"
)

// printable replaces unprintable characters, so that text cannot move the cursor, set the window title or reorder the line.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsPrint(r):
			return r
		case unicode.IsSpace(r):
			return ' '
		}
		return unicode.ReplacementChar
	}, text)
}

// printer lays out text for people. Consecutive rows form a table.
type printer struct{ text strings.Builder }

func (p *printer) line(format string, args ...any) { p.row(fmt.Sprintf(format, args...)) }

func (p *printer) row(cells ...string) {
	for i, cell := range cells {
		if len(cells) > 1 {
			cell = cmp.Or(cell, "-") // so that awk finds its column
		}
		if i > 0 {
			p.text.WriteByte('\t')
		}
		p.text.WriteString(printable(cell))
	}
	p.text.WriteByte('\n')
}

// field prints a name and its value, unless the value is empty.
func (p *printer) field(name, value string) {
	if value != "" {
		p.row(name+":", value)
	}
}

// section prints a heading, unless there are no items.
func (p *printer) section(items int, heading ...string) {
	if items > 0 {
		p.row()
		p.row(heading...)
	}
}

func printTo(w io.Writer, describe func(*printer)) error {
	var p printer
	describe(&p)
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	if _, err := io.WriteString(table, p.text.String()); err != nil {
		return err
	}
	return table.Flush()
}

// printJSON also escapes characters that are valid in JSON but control a terminal, such as the C1 controls.
func printJSON(w io.Writer, value any) error {
	var text, escaped bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	for _, r := range text.String() {
		if r == '\n' || unicode.IsPrint(r) {
			escaped.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	_, err := escaped.WriteTo(w)
	return err
}

// show prints a result in the format that was asked for.
func show[T any](s *session, a result[T], describe func(*printer, T)) error {
	if s.json {
		return printJSON(s.cmd.OutOrStdout(), a)
	}
	return printTo(s.cmd.OutOrStdout(), func(p *printer) { describe(p, a.value) })
}

// note prints a message to stderr.
func (s *session) note(format string, args ...any) {
	s.cmd.PrintErrln(printable(fmt.Sprintf(format, args...)))
}

func ago(t time.Time) string {
	return when(!t.IsZero(), display.Duration(time.Since(t))+" ago")
}

func formatTime(t time.Time) string {
	return when(!t.IsZero(), t.Local().Format("2006-01-02 15:04 MST"))
}

func ratio(part, whole int) string { return fmt.Sprintf("%d/%d", part, whole) }

// joined joins the non-empty parts.
func joined(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), separator)
}

func pairsOf(m map[string]string) string {
	return commas(slices.Sorted(maps.Keys(m)), func(key string) string { return key + "=" + m[key] })
}

func commas[T any](items []T, text func(T) string) string {
	return strings.Join(display.Strings(items, text), ",")
}

// when returns the text if the condition holds.
func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
