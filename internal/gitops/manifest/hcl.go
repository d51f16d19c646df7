package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"slipway/internal/display"
)

// maxNesting keeps HCL's parser, which has no limit of its own, from overflowing the stack.
const maxNesting = 5000

// hclFile is a parsed file.
type hclFile struct {
	tokens      hclsyntax.Tokens
	assignments []assignment // in the order of the text
}

// assignment is an attribute, or an item of an object, whose value is not itself an object.
type assignment struct {
	key, start, end int
	kind            cty.Type // cty.NilType unless the value is a literal string, number or bool
	value           string
}

func parseHCL(text string) (parsed hclFile, err error) {
	tokens, _ := hclsyntax.LexConfig([]byte(text), "", hcl.InitialPos) // the parser reports the same problems
	if nesting(tokens) > maxNesting {
		return parsed, errors.New("it is nested too deeply")
	}
	config, problems := hclsyntax.ParseConfig([]byte(text), "", hcl.InitialPos)
	if problems.HasErrors() {
		return parsed, syntaxError(problems[0])
	}
	add := func(key hcl.Range, value hclsyntax.Expression) {
		if _, isObject := value.(*hclsyntax.ObjectConsExpr); !isObject {
			parsed.assignments = append(parsed.assignments, assignmentOf(text, key, value))
		}
	}
	_ = hclsyntax.VisitAll(config.Body.(*hclsyntax.Body), func(n hclsyntax.Node) hcl.Diagnostics { // it returns only what this does
		switch n := n.(type) {
		case *hclsyntax.Attribute:
			add(n.NameRange, n.Expr)
		case *hclsyntax.ObjectConsExpr:
			for _, item := range n.Items {
				add(item.KeyExpr.Range(), item.ValueExpr)
			}
		}
		return nil
	})
	slices.SortFunc(parsed.assignments, func(a, b assignment) int { return cmp.Compare(a.start, b.start) })
	parsed.tokens = tokens
	return parsed, nil
}

// syntaxError leaves out the problem's detail, which may quote the file.
func syntaxError(problem *hcl.Diagnostic) error {
	summary := display.Sanitize(strings.ToLower(problem.Summary))
	if problem.Subject == nil {
		return errors.New(summary)
	}
	return fmt.Errorf("line %d: %s", problem.Subject.Start.Line, summary)
}

// nesting returns an upper bound on how deep the parser recurses.
func nesting(tokens hclsyntax.Tokens) (deepest int) {
	depth := 0
	for _, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen, hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl,
			hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenQuestion, hclsyntax.TokenStar:
			depth++
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd:
			depth = max(0, depth-1)
		}
		deepest = max(deepest, depth)
	}
	return deepest
}

func assignmentOf(text string, key hcl.Range, value hclsyntax.Expression) assignment {
	a := assignment{key: key.Start.Byte, start: value.Range().Start.Byte, end: value.Range().End.Byte}
	switch value := value.(type) {
	case *hclsyntax.LiteralValueExpr:
		if !value.Val.IsNull() {
			a.kind, a.value = value.Val.Type(), text[a.start:a.end]
		}
	case *hclsyntax.TemplateExpr:
		if text[a.start] == '"' && value.IsStringLiteral() {
			a.kind, a.value = cty.String, value.Parts[0].(*hclsyntax.LiteralValueExpr).Val.AsString()
		}
	}
	return a
}

func hclComments(f *file) (all []comment) {
	parsed, err := parseHCL(f.text)
	if err != nil {
		return unparsedComments(f.text, 0, "the file is not valid HCL: "+err.Error())
	}
	for _, token := range parsed.tokens {
		if at := token.Range.Start.Byte; token.Type == hclsyntax.TokenComment && !strings.HasPrefix(f.text[at:], "/*") {
			all = append(all, comment{
				at: at, text: f.text[at:lineEnd(f.text, at)], alone: isBlank(before(f.text, at)),
				literal: func() (literal, error) { return parsed.literalBetween(f, lineStart(f.text, at), at) },
			})
		}
	}
	return all
}

// literalBetween returns the one value that is assigned in this part of a line.
func (h hclFile) literalBetween(f *file, from, to int) (literal, error) {
	var found []int
	for i, a := range h.assignments {
		// An expression that has assignments in it, such as a call of merge, is no value of its own.
		if holdsNext := i+1 < len(h.assignments) && h.assignments[i+1].start < a.end; from <= a.start && a.start < to && !holdsNext {
			found = append(found, i)
		}
	}
	switch {
	case len(found) > 1:
		return literal{}, errManyLiterals
	case len(found) == 0 || h.assignments[found[0]].kind == cty.NilType:
		return literal{}, errNoLiteral
	}
	return literal{valueOf(h.assignments[found[0]].value), func(v scalar) error { return h.replace(f, found[0], v.text) }}, nil
}

// replace changes the literal of an assignment. A number stays one unless that would change it, as it would 1.30.
func (h hclFile) replace(f *file, i int, value string) error {
	a := h.assignments[i]
	sp := splice{start: a.start, end: a.end, text: value, label: a.start - max(a.key, lineStart(f.text, a.start))}
	if bare := a.kind == cty.Number && isExactNumber(value) || a.kind == cty.Bool && isBool(value); !bare {
		sp.text = string(hclwrite.TokensForValue(cty.StringVal(value)).Bytes())
	}
	text := spliced(f.text, sp)
	if formatted(f.text) == f.text {
		text = formatted(text) // the comments of neighbouring lines are aligned
	}
	h.assignments[i].value = value
	after, err := parseHCL(text)
	if err != nil || !slices.EqualFunc(h.assignments, after.assignments, func(a, b assignment) bool { return a.value == b.value }) ||
		!slices.Equal(h.tokensAround(i), after.tokensAround(i)) {
		return errInexact
	}
	// The diff shows the changed line with its new padding, and leaves out the neighbours.
	sp.text, sp.end = sp.text+padding(text[after.assignments[i].end:]), sp.end+len(padding(f.text[sp.end:]))
	if err := f.write(sp); err != nil {
		return err
	}
	f.text = text
	return nil
}

func padding(text string) string { return text[:indentOf(text)] }

func formatted(text string) string { return string(hclwrite.Format([]byte(text))) }

// tokensAround returns all tokens but those of an assignment's value.
func (h hclFile) tokensAround(i int) (texts []string) {
	for _, token := range h.tokens {
		if at := token.Range.Start.Byte; at < h.assignments[i].start || at >= h.assignments[i].end {
			texts = append(texts, string(token.Bytes))
		}
	}
	return texts
}
