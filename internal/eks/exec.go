package eks

import (
	"cmp"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/pflag"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"slipway/internal/aws"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// tokenCommands maps each program that Slipway emulates to the subcommand that prints an EKS token.
var tokenCommands = map[string][]string{
	"aws":                   {"eks", "get-token"},
	"aws-iam-authenticator": {"token"},
}

var honouredEnv = []string{"AWS_REGION", "AWS_DEFAULT_REGION", "AWS_PROFILE", "AWS_DEFAULT_PROFILE"}

// These affect neither the token's identity nor where it is valid.
var (
	harmlessOptions  = []string{"output", "color", "cli-connect-timeout", "cli-read-timeout", "log-format"}
	harmlessSwitches = []string{"cache", "debug", "no-cli-auto-prompt", "no-cli-pager", "no-paginate"}
	harmlessEnv      = []string{
		"AWS_STS_REGIONAL_ENDPOINTS", "AWS_SDK_LOAD_CONFIG", "AWS_DEFAULT_OUTPUT", "AWS_PAGER",
		"AWS_CLI_AUTO_PROMPT", "AWS_MAX_ATTEMPTS", "AWS_RETRY_MODE", "PATH",
	}
)

// Errors quote only what these patterns match, since a value typed beside a name may be a secret.
var (
	baseName    = regexp.MustCompile(`^(?:[^=]*[/\\])?([\w.-]{1,64})$`)
	leadingName = regexp.MustCompile(`^[\w-]{0,64}`)
)

var (
	// The name goes into a signed header. Outside EKS it is often a domain name.
	loginName    = regexp.MustCompile(`^[A-Za-z0-9][\w.:/@-]{0,254}$`)
	profileName  = regexp.MustCompile(`^\PC*$`)
	endpointHost = regexp.MustCompile(`^(?:https://)?[\w.-]+\.([\w-]+)\.(?:eks\.amazonaws\.com(?:\.cn)?|api\.aws|api\.amazonwebservices\.com\.cn)(?:[:/]|$)`)
)

// ReadExec is the [kube.ExecReader] for `aws eks get-token` and aws-iam-authenticator.
func ReadExec(server string, exec clientcmdapi.ExecConfig) (*clientcmdapi.ExecConfig, error) {
	login, err := readLogin(server, exec)
	return execOf(login), err
}

// readLogin returns the login that an exec entry requests. Its errors follow the words `context "name"`, and quote no value.
func readLogin(server string, exec clientcmdapi.ExecConfig) (aws.Login, error) {
	login, err := readCommand(exec)
	if err != nil {
		return login, err
	}
	scope, err := fleet.ParseScope("", cmp.Or(login.Region, regionOf(server)))
	switch {
	case login.Cluster == "":
		return login, fault.Errorf(fault.Invalid, "signs in to EKS, but names no cluster: add --cluster-name, or -i for aws-iam-authenticator")
	case !loginName.MatchString(login.Cluster):
		return login, fault.Errorf(fault.Invalid, "signs in to EKS with a cluster name that cannot be one: it has at most 255 letters, digits and . _ - : / @")
	case err != nil:
		return login, fault.Errorf(fault.Invalid, "signs in to EKS with a region that is not an AWS region, such as eu-west-1")
	case login.RoleARN != "" && !fleet.IsRoleARN(login.RoleARN):
		return login, fault.Errorf(fault.Invalid, "signs in to EKS with a role that is not an IAM role's ARN, such as arn:aws:iam::123456789012:role/admin")
	case !profileName.MatchString(login.Profile) || utf8.RuneCountInString(login.Profile) > 128:
		return login, fault.Errorf(fault.Invalid, "signs in to EKS with a profile whose name is not one line of at most 128 characters")
	}
	login.Region = scope.Region
	return login, nil
}

// regionOf returns the region in the host name of an EKS endpoint, or "" for any other server.
func regionOf(server string) string {
	if match := endpointHost.FindStringSubmatch(strings.ToLower(strings.TrimSpace(server))); match != nil {
		return match[1]
	}
	return ""
}

func execOf(login aws.Login) *clientcmdapi.ExecConfig {
	e := &clientcmdapi.ExecConfig{Command: "aws", Args: []string{"eks", "get-token"}}
	for _, flag := range [][2]string{
		{"--cluster-name", login.Cluster}, {"--region", login.Region}, {"--role-arn", login.RoleARN}, {"--profile", login.Profile},
	} {
		if flag[1] != "" {
			e.Args = append(e.Args, flag[:]...)
		}
	}
	return e
}

// readCommand reads the login from an exec entry's command, arguments and environment.
func readCommand(e clientcmdapi.ExecConfig) (aws.Login, error) {
	program := programName(e.Command)
	words, known := tokenCommands[program]
	if !known {
		return aws.Login{}, refusePlugin(cmp.Or(program, "an unnamed program"))
	}
	login, given, err := parseArgs(e.Args)
	if err != nil {
		return aws.Login{}, err
	}
	if !slices.Equal(given, words) {
		return aws.Login{}, refusePlugin(program + " with other words than `" + strings.Join(words, " ") + "`")
	}
	env := map[string]string{}
	for _, v := range e.Env {
		name := strings.TrimSpace(v.Name)
		// An empty value only clears what the shell might have set.
		if env[name] = strings.TrimSpace(v.Value); env[name] != "" && !slices.Contains(honouredEnv, name) && !slices.Contains(harmlessEnv, name) {
			return aws.Login{}, refuseSetting("the variable " + cmp.Or(leadingName.FindString(name), "that has no plain name"))
		}
	}
	login.Region = cmp.Or(login.Region, env["AWS_REGION"], env["AWS_DEFAULT_REGION"])
	login.Profile = cmp.Or(strings.TrimSpace(login.Profile), env["AWS_PROFILE"], env["AWS_DEFAULT_PROFILE"])
	return login, nil
}

// programName returns the command's name without its directory or ".exe", or "" if it is not a plain name.
func programName(command string) string {
	match := baseName.FindStringSubmatch(strings.TrimSpace(command))
	if match == nil {
		return ""
	}
	return strings.TrimSuffix(strings.ToLower(match[1]), ".exe")
}

// parseArgs parses the flags of both programs, which agree wherever they overlap. The last value of a repeated flag wins.
func parseArgs(args []string) (login aws.Login, words []string, err error) {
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
		return login, nil, fault.Errorf(fault.Invalid, "signs in to EKS with both --cluster-name and --cluster-id: keep one")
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
			return fault.Errorf(fault.Invalid, "signs in to EKS with more than the flag --%s in one of its args: give each word its own", name)
		}
		return refuseSetting("the flag --" + name)
	}
	if bare, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		return fault.Errorf(fault.Invalid, "signs in to EKS with the flag --%s, but gives it no value", bare.GetFlag().Name)
	}
	return fault.Errorf(fault.Invalid, "signs in to EKS with args that cannot be read as flags")
}

func refusePlugin(what string) error {
	return fault.Errorf(fault.Invalid, "signs in with an exec plugin (%s), and Slipway runs no program that a kubeconfig names: "+
		"for EKS name `aws eks get-token` with no wrapper, and otherwise %s", what, kube.UseServiceAccount)
}

func refuseSetting(what string) error {
	return fault.Errorf(fault.Invalid, "signs in to EKS with %s, which Slipway does not honour: "+
		"remove it, since Slipway makes the token itself, with its own AWS credentials", what)
}
