package kube

import (
	"cmp"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"slipway/internal/fleet"
)

// execEntry is the program that a kubeconfig would have kubectl run. Slipway only reads it.
type execEntry struct {
	Command string   `json:"command"`
	Args    []string `json:"args"`
	Env     []struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	} `json:"env,omitempty"`
}

// tokenCommands maps each program that Slipway stands in for to the words that make it print an EKS token.
var tokenCommands = map[string][]string{
	"aws":                   {"eks", "get-token"},
	"aws-iam-authenticator": {"token"},
}

var honouredEnv = []string{"AWS_REGION", "AWS_DEFAULT_REGION", "AWS_PROFILE", "AWS_DEFAULT_PROFILE"}

// These have no bearing on whose token it is, or on where it is valid.
var (
	harmlessOptions  = []string{"output", "color", "cli-connect-timeout", "cli-read-timeout", "log-format"}
	harmlessSwitches = []string{"cache", "debug", "no-cli-auto-prompt", "no-cli-pager", "no-paginate"}
	harmlessEnv      = []string{
		"AWS_STS_REGIONAL_ENDPOINTS", "AWS_SDK_LOAD_CONFIG", "AWS_DEFAULT_OUTPUT", "AWS_PAGER",
		"AWS_CLI_AUTO_PROMPT", "AWS_MAX_ATTEMPTS", "AWS_RETRY_MODE", "PATH",
	}
)

// A message quotes only what these match, since a value that was typed beside a name may be a secret.
var (
	baseName    = regexp.MustCompile(`^(?:[^=]*[/\\])?([\w.-]{1,64})$`)
	leadingName = regexp.MustCompile(`^[\w-]{0,64}`)
)

// login reads what the program would be asked for. Its errors continue a sentence about a context.
func (e execEntry) login() (fleet.EKSLogin, error) {
	program := e.program()
	words, known := tokenCommands[program]
	if !known {
		return fleet.EKSLogin{}, refusePlugin(cmp.Or(program, "an unnamed program"))
	}
	login, given, err := parseArgs(e.Args)
	if err != nil {
		return fleet.EKSLogin{}, err
	}
	if !slices.Equal(given, words) {
		return fleet.EKSLogin{}, refusePlugin(program + " with other words than `" + strings.Join(words, " ") + "`")
	}
	env := map[string]string{}
	for _, v := range e.Env {
		name := strings.TrimSpace(v.Name)
		// An empty value only clears what the shell might have set.
		if env[name] = strings.TrimSpace(v.Value); env[name] != "" && !slices.Contains(honouredEnv, name) && !slices.Contains(harmlessEnv, name) {
			return fleet.EKSLogin{}, refuseSetting("the variable " + cmp.Or(leadingName.FindString(name), "that has no plain name"))
		}
	}
	login.Region = cmp.Or(login.Region, env["AWS_REGION"], env["AWS_DEFAULT_REGION"])
	login.Profile = cmp.Or(strings.TrimSpace(login.Profile), env["AWS_PROFILE"], env["AWS_DEFAULT_PROFILE"])
	return login, nil
}

// program returns the command's name without its folder or ".exe", or "" if it is no plain name.
func (e execEntry) program() string {
	match := baseName.FindStringSubmatch(strings.TrimSpace(e.Command))
	if match == nil {
		return ""
	}
	return strings.TrimSuffix(strings.ToLower(match[1]), ".exe")
}

// parseArgs takes the flags of both programs, which agree wherever they overlap. As there, a flag's last value counts.
func parseArgs(args []string) (login fleet.EKSLogin, words []string, err error) {
	var clusterID string
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&login.Cluster, "cluster-name", "", "")
	flags.StringVarP(&clusterID, "cluster-id", "i", "", "")
	flags.StringVar(&login.RoleARN, "role-arn", "", "")
	flags.StringVarP(&login.RoleARN, "role", "r", "", "")
	flags.StringVar(&login.Region, "region", "", "")
	flags.StringVar(&login.Profile, "profile", "", "")
	for _, name := range harmlessOptions {
		flags.String(name, "", "")
	}
	for _, name := range harmlessSwitches {
		flags.Bool(name, false, "")
	}

	trimmed := make([]string, len(args))
	for i, arg := range args {
		trimmed[i] = strings.TrimSpace(arg)
	}
	if err := flags.Parse(trimmed); err != nil {
		return login, nil, explainFlag(err)
	}
	if login.Cluster = cmp.Or(login.Cluster, clusterID); clusterID != "" && clusterID != login.Cluster {
		return login, nil, invalid("signs in to EKS with both --cluster-name and --cluster-id: keep one")
	}
	return login, flags.Args(), nil
}

// explainFlag replaces pflag's messages, which quote values.
func explainFlag(err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		name := leadingName.FindString(unknown.GetSpecifiedName())
		switch {
		case unknown.GetSpecifiedShortnames() != "":
			return refuseSetting("the flag -" + name)
		case name != unknown.GetSpecifiedName():
			return invalid("signs in to EKS with more than the flag --%s in one of its args: give each word its own", name)
		}
		return refuseSetting("the flag --" + name)
	}
	if bare, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		return invalid("signs in to EKS with the flag --%s, but gives it no value", bare.GetFlag().Name)
	}
	return invalid("signs in to EKS with args that cannot be read as flags")
}

func refusePlugin(what string) error {
	return invalid("signs in with an exec plugin (%s), and Slipway runs no program that a kubeconfig names: "+
		"for EKS name `aws eks get-token` with no wrapper, and otherwise %s", what, useAccount)
}

func refuseSetting(what string) error {
	return invalid("signs in to EKS with %s, which Slipway does not honour: "+
		"remove it, since Slipway makes the token itself, with its own AWS credentials", what)
}
