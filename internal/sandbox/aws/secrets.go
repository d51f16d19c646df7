package awssim

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/uuid"
)

// secret is the current version of a secret.
type secret struct {
	ARN, Name string
	Version   string  `json:"VersionId"`
	Text      *string `json:"SecretString,omitzero"`
	Binary    []byte  `json:"SecretBinary,omitzero"`
}

// PutSecret creates a secret, or gives it a new version under the same ARN.
func (r *Region) PutSecret(name, text string) (arn string) {
	return r.put(secret{Name: name, Text: &text})
}

// PutBinarySecret is PutSecret for a secret that has no string.
func (r *Region) PutBinarySecret(name string, data []byte) (arn string) {
	return r.put(secret{Name: name, Binary: slices.Clone(data)})
}

func (r *Region) put(s secret) (arn string) {
	r.aws.mu.Lock()
	defer r.aws.mu.Unlock()
	s.Version = string(uuid.NewUUID())
	if s.ARN = r.secrets[s.Name].ARN; s.ARN == "" {
		s.ARN = r.arn("secretsmanager", "secret:"+s.Name+"-"+r.unique()[:6])
	}
	r.secrets[s.Name] = s
	return s.ARN
}

// DeleteSecret removes a secret at once.
func (r *Region) DeleteSecret(name string) { r.aws.locked(func() { delete(r.secrets, name) }) }

func getSecretValue(r awsRequest) reply {
	// An ARN can name a secret in another account, but never in another region.
	owner := r.region
	if parts := strings.Split(r.input.SecretID, ":"); len(parts) > 4 {
		owner = owner.aws.regionAt(accountRegion{parts[4], owner.region})
	}
	for _, s := range owner.secrets {
		if r.input.SecretID == s.Name || r.input.SecretID == s.ARN {
			return jsonReply(s)
		}
	}
	return jsonError(badRequest("ResourceNotFoundException"), "Secrets Manager can't find the specified secret.")
}
