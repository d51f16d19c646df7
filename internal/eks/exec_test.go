package eks

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"slipway/internal/aws"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/testkit"
)

const (
	someServer = "server: 'https://127.0.0.1:1'"
	getToken   = "aws eks get-token --cluster-name prod"
	someRole   = "arn:aws:iam::123456789012:role/team/admin"
)

// running returns the exec field for a command line, whose words are split at spaces, and for NAME=value pairs.
func running(line string, env ...string) string {
	words := strings.Fields(line)
	var vars []map[string]string
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		vars = append(vars, map[string]string{"name": name, "value": value})
	}
	return fmt.Sprintf("exec: %s", testkit.Must(json.Marshal(map[string]any{
		"apiVersion": "client.authentication.k8s.io/v1beta1", "interactiveMode": "IfAvailable", "provideClusterInfo": false,
		"command": words[0], "args": words[1:], "env": vars,
	})))
}

// kubeconfigWith returns a kubeconfig with one context, "prod", whose cluster and user have the given fields.
func kubeconfigWith(cluster, user string) fleet.Kubeconfig {
	return fmt.Appendf(nil, "clusters: [{name: c, cluster: {%s}}]\nusers: [{name: u, user: {%s}}]\ncontexts: [{name: prod, context: {cluster: c, user: u}}]", cluster, user)
}

func reduced(text fleet.Kubeconfig) fleet.Kubeconfig {
	return testkit.Must(kube.Inspector{Exec: ReadExec}.Reduce(text, ""))
}

// loginOf imports a kubeconfig, and returns what signing in with it asks for.
func loginOf(t *testing.T, text fleet.Kubeconfig) aws.Login {
	t.Helper()
	stored := reduced(text)
	testkit.WantEqual(t, string(reduced(stored)), string(stored))
	return testkit.Must(destinationOf(stored)).Login
}

func TestEachWayOfAskingForAnEKSTokenIsRead(t *testing.T) {
	full := aws.Login{Cluster: "prod", Region: "eu-west-1", RoleARN: someRole, Profile: "ops"}
	bare := aws.Login{Cluster: "prod"}
	const regional = "AWS_STS_REGIONAL_ENDPOINTS=regional"
	for _, c := range []struct {
		name, user string
		want       aws.Login
	}{
		{"by the AWS CLI", running("aws --region eu-west-1 eks get-token --cluster-name prod --output json --role "+someRole, "AWS_PROFILE=ops"), full},
		{"by eksctl", running("aws eks get-token --output json --cluster-name prod --region eu-west-1 --role-arn "+someRole, regional, "AWS_PROFILE=ops"), full},
		{"by eksctl for the authenticator", running("aws-iam-authenticator token -i prod -r "+someRole, regional, "AWS_DEFAULT_REGION=eu-west-1", "AWS_PROFILE=ops"), full},
		{"by Terraform", running("aws-iam-authenticator token -i prod"), bare},
		{"for an Outpost", running("aws eks get-token --cluster-id prod"), bare},
		{"with equals signs", running("aws --profile=ops eks --region=EU-West-1 get-token --role-arn=" + someRole + " --cluster-name=prod"), full},
		{"with a path", running("/usr/local/bin/" + getToken), bare},
		{"on Windows", `exec: {command: 'C:\Program Files\Amazon\AWSCLIV2\AWS.EXE', args: [eks, get-token, --cluster-name, prod]}`, bare},
		{"with stray spaces", `exec: {command: "aws ", args: [" eks", "get-token ", -i, " prod", "--profile= "], env: [{name: "AWS_PROFILE ", value: " "}]}`, bare},
		{"with harmless flags", running("aws --no-cli-pager eks get-token --cache --cluster-name prod --color off", "AWS_PAGER=less"), bare},
		{"with keys that are cleared", running(getToken, "AWS_ACCESS_KEY_ID="), bare},
		{"with a flag twice", running("aws eks get-token --cluster-name old --cluster-name prod"), bare},
		{"with flags over variables", running(getToken+" --region eu-west-1 --profile ops -r "+someRole, "AWS_REGION=us-east-1", "AWS_PROFILE=dev"), full},
		{"with variables over defaults", running(getToken+" -r "+someRole, "AWS_REGION=eu-west-1", "AWS_DEFAULT_REGION=us-east-1", "AWS_PROFILE=ops", "AWS_DEFAULT_PROFILE=dev"), full},
	} {
		t.Run(c.name, func(t *testing.T) { testkit.WantEqual(t, loginOf(t, kubeconfigWith(someServer, c.user)), c.want) })
	}
}

func TestAnExecEntryThatWouldSignInDifferentlyIsNamedAndNeverQuoted(t *testing.T) {
	for _, c := range []struct{ name, user, cause string }{
		{"a shell", running("/bin/sh -c hunter2"), "exec plugin (sh)"},
		{"a wrapper", running("aws-vault exec hunter2 -- " + getToken), "exec plugin (aws-vault)"},
		{"another program with the same words", running("aws2 eks get-token --cluster-name prod"), "exec plugin (aws2)"},
		{"a key in the command", "exec: {command: KEY=a/hunter2}", "an unnamed program"},
		{"no command", "exec: {}", "an unnamed program"},
		{"another call", running("aws sts hunter2 --cluster-name prod"), "other words than `eks get-token`"},
		{"a word too many", running("aws-iam-authenticator token hunter2 -i prod"), "other words than `token`"},
		{"a key", running(getToken, "AWS_SECRET_ACCESS_KEY=hunter2"), "the variable AWS_SECRET_ACCESS_KEY,"},
		{"a file", running(getToken, "AWS_CONFIG_FILE=/hunter2"), "the variable AWS_CONFIG_FILE,"},
		{"a role in a variable", running(getToken, "AWS_ROLE_ARN=hunter2"), "the variable AWS_ROLE_ARN,"},
		{"a key in a variable's name", running(getToken, "KEY:hunter2=a"), "the variable KEY,"},
		{"a variable without a name", running(getToken, "=hunter2"), "the variable that has no plain name,"},
		{"an endpoint", running(getToken + " --endpoint-url=https://hunter2"), "the flag --endpoint-url,"},
		{"an external ID", running(getToken + " --external-id hunter2"), "the flag --external-id,"},
		{"a short external ID", running("aws-iam-authenticator token -i prod -ehunter2"), "the flag -e,"},
		{"a session name", running("aws-iam-authenticator token -i prod --session-name hunter2"), "the flag --session-name,"},
		{"two words in one arg", "exec: {command: aws, args: [eks, get-token, --region hunter2]}", "give each word its own"},
		{"a flag without a value", running(getToken + " --region"), "--region, but gives it no value"},
		{"a switch with a value", running(getToken + " --cache=hunter2"), "cannot be read as flags"},
		{"a plea for help", running(getToken + " --help"), "cannot be read as flags"},
		{"two clusters", running(getToken + " --cluster-id hunter2"), "both --cluster-name and --cluster-id"},
		{"no cluster", running("aws eks get-token"), "names no cluster"},
		{"a header in the cluster's name", `exec: {command: aws, args: [eks, get-token, -i, "a\r\nb: hunter2"]}`, "a cluster name that cannot be one"},
		{"a template that was not filled in", running("aws eks get-token -i ${hunter2}"), "a cluster name that cannot be one"},
		{"a host for a region", running(getToken + " --region hunter2.invalid/"), "not an AWS region"},
		{"a user for a role", running(getToken + " --role arn:aws:iam::123456789012:user/hunter2"), "not an IAM role's ARN"},
		{"two lines for a profile", running(getToken, "AWS_PROFILE=a\nhunter2"), "profile whose name is not one line"},
		{"a token too", running(getToken) + ", token: hunter2", "keep one"},
		{"a certificate too", running(getToken) + ", client-certificate-data: hunter22", "keep one"},
		{"a password too", running(getToken) + ", username: u, password: hunter2", "keep one"},
		{"impersonation too", running(getToken) + ", as: admin", "impersonates"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := kube.Inspector{Exec: ReadExec}.Reduce(kubeconfigWith(someServer, c.user), "")
			testkit.WantError(t, err, fault.Invalid, `context "prod"`)
			if !strings.Contains(err.Error(), c.cause) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("got %q, want %q and no credential", err, c.cause)
			}
		})
	}
}

// No client is made here, so none of these hosts is dialled.
func TestARegionThatIsNotNamedComesFromAnEKSEndpoint(t *testing.T) {
	for _, c := range []struct{ server, flags, want string }{
		{"https://0A1B.gr7.eu-west-1.eks.amazonaws.com", "", "eu-west-1"},
		{"0A1B.gr7.US-GOV-WEST-1.eks.amazonaws.com:443/", "", "us-gov-west-1"},
		{"https://0a1b.yl4.cn-north-1.eks.amazonaws.com.cn", "", "cn-north-1"},
		{"https://0a1b.yl4.cn-northwest-1.api.amazonwebservices.com.cn", " --role arn:aws-cn:iam::222222222222:role/eks", "cn-northwest-1"},
		{"https://0a1b.gr7.us-gov-east-1.api.aws", " --role-arn arn:aws-us-gov:iam::222222222222:role/eks", "us-gov-east-1"},
		{"https://0a1b.gr7.eu-west-1.api.aws", "", "eu-west-1"},
		{"https://0a1b.gr7.eu-west-1.eks.amazonaws.com", " --region us-east-2", "us-east-2"},
		{"https://0a1b.gr7.eu-west-1.eks.amazonaws.com.invalid", "", ""},
		{"https://proxy.invalid/0a1b.eu-west-1.eks.amazonaws.com", "", ""},
	} {
		t.Run(c.server, func(t *testing.T) {
			testkit.WantEqual(t, loginOf(t, kubeconfigWith("server: '"+c.server+"'", running(getToken+c.flags))).Region, c.want)
		})
	}
}

func TestAnExecEntryIsStoredInOneForm(t *testing.T) {
	want := string(reduced(kubeconfigWith(someServer, running(getToken+" --region eu-west-1"))))
	other := running("/opt/aws-iam-authenticator token --cache -i prod", "AWS_REGION=eu-west-1", "PATH=/opt")
	testkit.WantEqual(t, string(reduced(kubeconfigWith(someServer, other))), want)
}
