package testkit

import (
	"runtime"
	"strings"
	"unicode"
	"unicode/utf8"
)

// IsOneLine reports whether a message is fit to show whatever input it quotes: not empty, printable, and short.
func IsOneLine(message string) bool {
	return message != "" && utf8.ValidString(message) && utf8.RuneCountInString(message) <= 2000 &&
		!strings.ContainsFunc(message, func(r rune) bool { return !unicode.IsPrint(r) })
}

// Allocated returns how many bytes the whole process allocates during work. The test must not be parallel.
func Allocated(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}
