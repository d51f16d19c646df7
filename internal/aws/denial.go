package aws

import (
	"regexp"
	"strings"

	"slipway/internal/display"
)

// The parts of IAM's message for a denial. Nothing else of it is shown, since it may hold an encoded authorization message.
var (
	deniedAction = regexp.MustCompile(`not authorized to perform:? ([a-z0-9-]+:[A-Za-z0-9]+)(?: on resource:? "?(arn:[\w:/+=,.@*-]*[\w*]))?`)
	deniedBy     = regexp.MustCompile(`(with an explicit deny in an?|because no) ` +
		`((?:identity-based|resource-based|service control|resource control|session|role trust|VPC endpoint) policy|permissions boundary)`)
)

// denial words what a message of AWS says was denied, or returns "". The action need not be the call's own.
func denial(message string) string {
	named := deniedAction.FindStringSubmatch(message)
	switch {
	case named == nil && strings.Contains(message, "not authorized to launch instances with this launch template"):
		return "IAM denies ec2:RunInstances or ec2:CreateTags with the group's launch template" // EKS tells no more
	case named == nil:
		return ""
	}
	text := "IAM denies " + display.Sanitize(named[1])
	if named[2] != "" {
		text += " on " + display.Sanitize(named[2])
	}
	switch by := deniedBy.FindStringSubmatch(message); {
	case by == nil:
		return text
	case by[1] == "because no":
		return text + ": no " + by[2] + " allows it"
	default:
		return text + " " + by[0]
	}
}
