package checks

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/util/strutil"

	"slipway/internal/display"
	"slipway/internal/fleet"
)

// promQL accepts every optional feature, since only the server knows which are on.
var promQL = parser.NewParser(parser.Options{
	EnableExperimentalFunctions: true, ExperimentalDurationExpr: true, EnableExtendedRangeSelectors: true, EnableBinopFillModifiers: true,
})

// queryTokens matches PromQL's three kinds of string, its comments, and its regex operators.
var queryTokens = regexp.MustCompile(`(?s)"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|` + "`[^`]*`" + `|#[^\r\n]*|[=!]~`)

// ValidateQuery checks that a query is PromQL that returns numbers, with each placeholder in a string.
func ValidateQuery(query string) error {
	values, err := sampleValues(query)
	if err != nil {
		return err
	}
	if query, err = fillQuery(query, values); err != nil {
		return err
	}
	_, err = parseQuery(query)
	return err
}

func parseQuery(query string) (parser.Expr, error) {
	expr, err := promQL.ParseExpr(query)
	switch {
	case err != nil:
		return nil, errors.New("it is not valid PromQL: " + display.Sanitize(err.Error()))
	case expr.Type() != parser.ValueTypeVector && expr.Type() != parser.ValueTypeScalar:
		return nil, fmt.Errorf("it returns a %s, and a check needs an instant vector or a scalar", parser.DocumentedType(expr.Type()))
	}
	return expr, nil
}

// fillQuery rewrites only the strings that hold a placeholder, so the server gets the rest as it was typed.
func fillQuery(query string, values map[string]string) (string, error) {
	if err := requireQuoted(query, queryTokens); err != nil {
		return "", err
	}
	expr, err := parseQuery(query)
	if err != nil {
		return "", err
	}
	escapes := argumentEscapes(expr)
	var filled strings.Builder
	done, afterRegexOperator := 0, false
	for _, span := range queryTokens.FindAllStringIndex(query, -1) {
		token := query[span[0]:span[1]]
		if token[0] == '#' {
			continue
		}
		escape := verbatim
		if afterRegexOperator {
			escape = regexp.QuoteMeta
		} else if special, ok := escapes[span[0]]; ok {
			escape = special
		}
		if afterRegexOperator = token == "=~" || token == "!~"; !fleet.Placeholder.MatchString(token) {
			continue
		}
		text, err := strutil.Unquote(token)
		if err != nil {
			return "", err
		}
		if text, err = fill(text, values, escape); err != nil {
			return "", err
		}
		filled.WriteString(query[done:span[0]] + strconv.Quote(text))
		done = span[1]
	}
	return filled.String() + query[done:], nil
}

// argumentEscapes finds the strings that label_replace reads as a replacement or as a regex, by their offset.
func argumentEscapes(expr parser.Expr) map[int]func(string) string {
	escapes := map[int]func(string) string{}
	offset := func(argument parser.Expr) int {
		for {
			parens, ok := argument.(*parser.ParenExpr)
			if !ok {
				return int(argument.PositionRange().Start)
			}
			argument = parens.Expr
		}
	}
	parser.Inspect(expr, func(node parser.Node, _ []parser.Node) error {
		if call, ok := node.(*parser.Call); ok && call.Func.Name == "label_replace" {
			escapes[offset(call.Args[2])] = strings.NewReplacer("$", "$$").Replace
			escapes[offset(call.Args[4])] = regexp.QuoteMeta
		}
		return nil
	})
	return escapes
}
