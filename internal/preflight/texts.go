package preflight

import (
	"regexp"
	"slices"
	"strings"

	"slipway/internal/fleet"
)

var (
	commentLine   = regexp.MustCompile(`(?m)^[ \t]*#.*$`)
	continuedLine = regexp.MustCompile(`\\\r?\n`)
	kubeletArgs   = regexp.MustCompile(`KUBELET_\w*ARGS=(?:"\s*--[^"]*"|'\s*--[^']*')?.*|ExecStart=\S*/kubelet\s.*`) // a quote may span lines
	kubeletConfig = regexp.MustCompile(`(?i)kubeletconfiguration`)                                                   // its kind, or the name of kubeadm's patch for it
	flagInText    = regexp.MustCompile(`--([a-z][\w-]*)(?:=([\w.-]*))?`)
	gateInText    = regexp.MustCompile(`(\w+)"?\s*[:=]\s*"?(?i:(true|false))`)
	gateInPatch   = regexp.MustCompile(`/featureGates/(\w+)(?:["',\s]+value["']?:\s*(true|false))?`) // a JSON patch

	// These match a Text's Path, which ends with the file's path in brackets. kubeadm finds a patch's target from the start of its file name.
	podPatch    = regexp.MustCompile(`/(kube-apiserver|kube-controller-manager|kube-scheduler)[^/]*\.(?:json|yaml)\]$`)
	kubeletFile = regexp.MustCompile(`(?i)kubelet(?:[^.]*|.*\.(?:json|ya?ml|conf|env|service))\]$`)
)

// code returns the content without comment lines.
func (t Text) code() string { return commentLine.ReplaceAllString(t.Content, "") }

// componentOf returns the component whose flags the text may set, and that component's removed flags.
func (c Config) componentOf(t Text, removed []fleet.RemovedFlag) (fleet.Component, []fleet.RemovedFlag) {
	component := fleet.Kubelet
	if match := podPatch.FindStringSubmatch(t.Path); match != nil && !c.Worker {
		component = fleet.Component(match[1])
	}
	return component, slices.DeleteFunc(slices.Clone(removed), func(r fleet.RemovedFlag) bool { return !r.Of(component) })
}

// staleIn searches only the parts of a command or file that clearly configure the component, since other programs have flags of the same names.
func (c Config) staleIn(t Text, removed []fleet.RemovedFlag) (found []stale) {
	component, removed := c.componentOf(t, removed)
	check := func(gate bool, name, value string) {
		if r, _, refused := findRemoved(removed, gate, name, strings.ToLower(value)); refused {
			found = append(found, stale{RemovedFlag: r, field: t.Path})
		}
	}
	content := continuedLine.ReplaceAllString(t.code(), " ")
	args := content
	if component == fleet.Kubelet {
		args = strings.Join(kubeletArgs.FindAllString(content, -1), " ")
	}
	for _, match := range flagInText.FindAllStringSubmatch(args, -1) {
		check(false, arg{Name: match[1]}.flag(), match[2])
	}
	if !kubeletConfig.MatchString(t.Path + content) {
		content = args
	}
	for _, match := range append(gateInText.FindAllStringSubmatch(content, -1), gateInPatch.FindAllStringSubmatch(content, -1)...) {
		check(true, match[1], match[2])
	}
	return found
}

// unreadFiles lists the files that could not be read and whose names suggest that they may set a removed flag.
func (c Config) unreadFiles(removed []fleet.RemovedFlag) (files []fleet.Offender) {
	for _, t := range c.Texts {
		component, own := c.componentOf(t, removed)
		if t.Unread != "" && len(own) > 0 && (component != fleet.Kubelet || kubeletFile.MatchString(t.Path)) {
			files = append(files, fleet.Offender{Name: c.Object.String() + ", " + t.Path, Detail: t.Unread})
		}
	}
	return files
}
