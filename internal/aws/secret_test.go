package aws

import (
	"encoding/json"
	"net/http"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
)

const (
	yamlConfig = "apiVersion: v1\nclusters: []\nusers: [{name: a, user: {token: hush}}]\n"
	jsonConfig = `{"clusters":[],"users":[{"name":"a\nb clusters:"}]}`
)

func pair(value string) string {
	return string(testkit.Must(json.Marshal(map[string]string{"kubeconfig": value})))
}

func TestEachFormOfSecretGivesItsKubeconfig(t *testing.T) {
	w := newWorld(t)
	for name, c := range map[string]struct{ stored, want string }{
		"text":            {yamlConfig, yamlConfig},
		"json":            {jsonConfig, jsonConfig},
		"pair":            {pair(yamlConfig), yamlConfig},
		"pair-of-json":    {pair(jsonConfig), jsonConfig},
		"pair-of-prose":   {pair("left to the parser"), "left to the parser"},
		"byte-order-mark": {"\ufeff" + pair(yamlConfig), yamlConfig},
	} {
		w.home.PutSecret(name, c.stored)
		equal(t, name, string(testkit.Must(w.cloud.Secret(t.Context(), home, " "+name+"\n"))), c.want)
	}

	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	for _, stored := range []string{yamlConfig, testkit.Must(utf16.String(pair(yamlConfig)))} {
		w.home.PutBinarySecret("binary", []byte(stored))
		equal(t, "binary", string(testkit.Must(w.cloud.Secret(t.Context(), home, "binary"))), yamlConfig)
	}
}

func TestASecretThatCannotBeUsedIsNamedAndNeverQuoted(t *testing.T) {
	w := newWorld(t)
	for stored, words := range map[string]string{
		`{}`:                            "0 keys",
		`{"hush": "hush", "b": "hush"}`: "2 keys",
	} {
		w.home.PutSecret("odd", stored)
		_, err := w.cloud.Secret(t.Context(), home, "odd")
		fails(t, err, fault.Invalid, `"odd"`, "default/eu-west-1", words)
	}
}

func TestTheRegionOfAnARNWins(t *testing.T) {
	w := newWorld(t)
	arn := w.Region(awssim.DefaultAccountID, "ap-south-1").PutSecret("far", yamlConfig)
	equal(t, "kubeconfig", string(testkit.Must(w.cloud.Secret(t.Context(), home, arn))), yamlConfig)
}

func TestABadNameIsNeverSent(t *testing.T) {
	w := newWorld(t)
	for name, words := range map[string]string{
		"":            "letters, digits",
		yamlConfig:    "letters, digits",
		"arn:aws:foo": "not the ARN of a secret",
		"arn:aws:ssm:eu-west-1:111111111111:parameter/a":       "not the ARN of a secret",
		"arn:aws:secretsmanager:nowhere:111111111111:secret:a": "not an AWS region",
	} {
		_, err := w.cloud.Secret(t.Context(), home, name)
		fails(t, err, fault.Invalid, words)
	}
	equal(t, "calls", len(w.Calls()), 0)
}

func TestASecretThatAWSWithholds(t *testing.T) {
	w := newWorld(t)
	read := func(code fault.Code, words ...string) {
		t.Helper()
		_, err := w.cloud.Secret(t.Context(), fleet.Scope{}, "prod")
		fails(t, err, code, append(words, `"prod"`, "default/eu-west-1")...)
	}
	read(fault.Invalid, "does not exist")
	w.Deny("secretsmanager:GetSecretValue")
	read(fault.Refused, "IAM denies secretsmanager:GetSecretValue")
	w.answer("GetSecretValue", http.StatusBadRequest, `{"__type": "AccessDeniedException", "message": "Access to KMS is not allowed"}`)
	read(fault.Refused, "secretsmanager:GetSecretValue", "kms:Decrypt")
	w.answer("GetSecretValue", http.StatusBadRequest, `{"__type": "InvalidRequestException"}`)
	read(fault.Invalid, "scheduled for deletion")
	w.answer("GetSecretValue", http.StatusBadRequest, `{"__type": "DecryptionFailure"}`)
	read(fault.Refused, "kms:Decrypt")
	w.answer("GetSecretValue", http.StatusOK, `{"SecretString": "hush`)
	read(fault.Unavailable, "cut short")
}
