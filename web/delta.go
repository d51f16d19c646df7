package web

import (
	"bytes"
	"encoding/json"
)

// delta encodes HTML as a JSON array of parts, each either text or the [start, end] of some bytes of the old HTML.
//
// It copies only whole tokens, which run from one "<" to the next. That keeps a secret from being guessed by the size of a message,
// as compression would allow: a guess that is partly right saves nothing, and escaped text cannot equal a token that has a secret in its tag.
func delta(old, html []byte) []byte {
	start, oldEnd, end := differingSpan(old, html)
	starts := map[string]int{} // where the old HTML first has each token
	for at := start; at < oldEnd; {
		token := tokenAt(old, at)
		if _, known := starts[string(token)]; !known {
			starts[string(token)] = at
		}
		at += len(token)
	}

	var parts deltaParts
	parts.add(true, 0, start)
	for at, next := start, start; at < end; { // next is where the old HTML would go on
		token := tokenAt(html, at)
		from, known := starts[string(token)]
		switch expected := tokenAt(old, next); {
		case bytes.Equal(token, expected):
			parts.add(true, next, next+len(token))
			next += len(token)
		case known:
			parts.add(true, from, from+len(token))
			next = from + len(token)
		default:
			parts.add(false, at, at+len(token))
			next += len(expected) // most new tokens replace one
		}
		at += len(token)
	}
	parts.add(true, oldEnd, len(old))
	return parts.encode(html)
}

// tokenAt returns the token that starts at an offset. It is empty at the end.
func tokenAt(html []byte, at int) []byte {
	if rest := html[at:]; len(rest) > 0 {
		if length := bytes.IndexByte(rest[1:], '<'); length >= 0 {
			return rest[:length+1]
		}
	}
	return html[at:]
}

// differingSpan returns what is left of a and b without the tokens that both start and end with: a[start:endA] and b[start:endB].
func differingSpan(a, b []byte) (start, endA, endB int) {
	const block = 256 // comparing many bytes at a time is much faster
	shorter := min(len(a), len(b))
	for start+block <= shorter && bytes.Equal(a[start:start+block], b[start:start+block]) {
		start += block
	}
	start = max(bytes.LastIndexByte(a[:start], '<'), 0)

	endA, endB = len(a), len(b)
	for min(endA, endB)-block >= start && bytes.Equal(a[endA-block:endA], b[endB-block:endB]) {
		endA, endB = endA-block, endB-block
	}
	partial := bytes.IndexByte(a[endA:], '<')
	if partial < 0 {
		return start, len(a), len(b)
	}
	return start, endA + partial, endB + partial
}

// deltaPart is a span of the old HTML if it is copied, and otherwise of the new.
type deltaPart struct {
	copied     bool
	start, end int
}

type deltaParts []deltaPart

// add appends a span, or extends the last one.
func (p *deltaParts) add(copied bool, start, end int) {
	if last := len(*p) - 1; last >= 0 && (*p)[last].copied == copied && (*p)[last].end == start {
		(*p)[last].end = end
	} else if start < end {
		*p = append(*p, deltaPart{copied, start, end})
	}
}

func (p deltaParts) encode(html []byte) []byte {
	values := make([]any, len(p))
	for i, part := range p {
		if part.copied {
			values[i] = [2]int{part.start, part.end}
		} else {
			values[i] = string(html[part.start:part.end])
		}
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(values) // strings and numbers cannot fail
	return text.Bytes()
}
