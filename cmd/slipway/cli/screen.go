package cli

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/term"
)

// frame is the progress at one moment.
type frame struct {
	title string
	bars  []bar
	notes []string
}

type bar struct {
	label string
	done  float64 // from 0 to 1
	text  string
}

// screen redraws each frame in place on a terminal. Elsewhere it prints only the lines that changed.
type screen struct {
	out      io.Writer
	terminal *os.File // nil in a pipe
	shown    []string
}

// terminal returns the stream as a file, or nil if it is not a terminal.
func terminal(stream any) *os.File {
	if f, ok := stream.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		return f
	}
	return nil
}

func (s *session) newScreen() *screen {
	out := s.cmd.OutOrStdout()
	if s.json {
		out = s.cmd.ErrOrStderr()
	}
	if s.dumb {
		return &screen{out: out}
	}
	return &screen{out: out, terminal: terminal(out)}
}

func (s *screen) draw(f frame) error {
	if s.terminal == nil {
		return s.log(f)
	}
	width, height, err := term.GetSize(int(s.terminal.Fd()))
	if err != nil || width < 20 || height < 3 { // some terminals report no size
		width, height = 80, 24
	}
	lines := f.fit(width-1, height-1)
	if slices.Equal(lines, s.shown) {
		return nil
	}
	var text strings.Builder
	if len(s.shown) > 0 {
		fmt.Fprintf(&text, "\x1b[%dA", len(s.shown))
	}
	// Turn off line wrapping while drawing, since wide characters would otherwise throw off the line count.
	text.WriteString("\r\x1b[J\x1b[?7l" + strings.Join(lines, "\n") + "\n\x1b[?7h")
	s.shown = lines
	_, err = io.WriteString(s.out, text.String())
	return err
}

func (s *screen) log(f frame) error {
	lines := []string{f.title}
	for _, b := range f.bars {
		lines = append(lines, b.label+": "+b.text)
	}
	lines = append(lines, f.notes...)
	before := s.shown
	s.shown = lines
	return printTo(s.out, func(p *printer) {
		for _, line := range lines {
			if line != "" && !slices.Contains(before, line) {
				p.line("%s %s", time.Now().Format(time.TimeOnly), line)
			}
		}
	})
}

// fit lays a frame out within the window, since the cursor cannot go back to a line that has scrolled away.
func (f frame) fit(width, height int) []string {
	const cells = 20
	lines, labels := wrap(f.title, width), 0
	for _, b := range f.bars {
		labels = max(labels, utf8.RuneCountInString(b.label))
	}
	for _, b := range f.bars {
		full := int(min(max(b.done, 0), 1) * cells)
		line := []rune(printable(fmt.Sprintf("  %-*s  %s%s  %s", labels, b.label, strings.Repeat("█", full), strings.Repeat("░", cells-full), b.text)))
		if len(line) > width {
			line = append(line[:width-1], '…')
		}
		lines = append(lines, string(line))
	}
	for _, note := range f.notes {
		lines = append(lines, wrap(note, width)...)
	}
	if len(lines) > height {
		lines = append(lines[:height-1], fmt.Sprintf("… %d more lines", len(lines)-height+1))
	}
	return lines
}

// wrap breaks at a space where there is one.
func wrap(text string, width int) (lines []string) {
	for rest := []rune(printable(text)); len(rest) > 0; {
		end := min(width, len(rest))
		for i := end; len(rest) > width && i > width/2; i-- {
			if rest[i-1] == ' ' {
				end = i
				break
			}
		}
		lines, rest = append(lines, string(rest[:end])), rest[end:]
	}
	return lines
}
