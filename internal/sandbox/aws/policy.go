package awssim

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// policy holds the statements of IAM policy documents. It supports only the elements and operators that Slipway's own policies use.
type policy []statement

type statement struct {
	Sid, Effect      string
	Action, Resource oneOrMore
	Principal        struct{ AWS oneOrMore } // in a trust policy
	Condition        map[string]map[string]oneOrMore
}

type oneOrMore []string

func (o *oneOrMore) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		text = fmt.Appendf(nil, "[%s]", text)
	}
	return json.Unmarshal(text, (*[]string)(o))
}

// match reports whether value matches any of the patterns, in which * is a wildcard.
func (o oneOrMore) match(value string) bool {
	return len(o) > 0 && anyOf(o).MatchString(value)
}

// parsePolicy rejects an ARN outside the owner's partition, as IAM does.
func parsePolicy(owner string, documents ...string) (policy, error) {
	p, partition := policy{}, strings.Split(owner, ":")[1]
	for _, text := range documents {
		var document struct {
			Version   string
			Statement policy
		}
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&document); err != nil {
			return nil, err
		}
		p = append(p, document.Statement...)
	}
	for _, s := range p {
		for _, arn := range slices.Concat(s.Resource, s.Principal.AWS) {
			if arn != "*" && !strings.HasPrefix(arn, "arn:"+partition+":") {
				return nil, fmt.Errorf("MalformedPolicyDocument: %s is not of the partition %s", arn, partition)
			}
		}
	}
	return p, nil
}

// permission is an action on a resource, with its condition keys.
type permission struct {
	action, resource string
	context          map[string][]string
}

// IAM's decisions.
const (
	allowed      = "allowed"
	implicitDeny = "implicitDeny"
	explicitDeny = "explicitDeny"
)

// decide evaluates the policy. It also returns the condition keys that the request's context lacks.
func (p policy) decide(principal string, asked permission) (decision string, missing []string) {
	decision = implicitDeny
	for _, s := range p {
		if !s.Action.match(asked.action) || !s.Resource.match(asked.resource) && !slices.Contains(s.Principal.AWS, principal) {
			continue
		}
		applies := true
		for operator, keys := range s.Condition {
			for key, want := range keys {
				if applies = applies && conditionMatches(operator, want, asked.context[key]); asked.context[key] == nil {
					missing = append(missing, key)
				}
			}
		}
		if applies && s.Effect == "Deny" {
			return explicitDeny, missing
		} else if applies {
			decision = allowed
		}
	}
	return decision, missing
}

func conditionMatches(operator string, want oneOrMore, got []string) bool {
	switch operator {
	case "StringEquals", "ForAnyValue:StringEquals":
		return slices.ContainsFunc(got, func(value string) bool { return slices.Contains(want, value) })
	case "ForAllValues:StringLike":
		return !slices.ContainsFunc(got, func(value string) bool { return !want.match(value) })
	case "Null":
		return (len(got) == 0) == (want[0] == "true")
	}
	panic("sandbox: unknown condition operator " + operator)
}
