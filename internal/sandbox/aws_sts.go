package sandbox

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"regexp"
	"time"
)

var stsService = service{
	prefix:     "sts",
	operation:  formAction,
	operations: map[string]func(awsRequest) reply{"AssumeRole": assumeRole, "GetCallerIdentity": getCallerIdentity},
	refuse:     queryError,
	throttled:  badRequest("Throttling"),
	denied:     awsError{http.StatusForbidden, "AccessDenied"},
	failed:     awsError{http.StatusInternalServerError, "InternalFailure"},
}

// identity is whoever signs with an access key.
type identity struct {
	accountID, arn string
	role           string // the ARN of the role that it assumed, if any
	keys           accessKeys
}

// principal returns the ARN of the role or the user.
func (i identity) principal() string { return cmp.Or(i.role, i.arn) }

type accessKeys struct {
	ID         string `xml:"AccessKeyId"`
	Secret     string `xml:"SecretAccessKey"`
	Token      string `xml:"SessionToken"`
	Expiration time.Time
}

func (a *AWS) identify(accessKey string) identity {
	a.mu.Lock()
	defer a.mu.Unlock()
	if session, ok := a.sessions[accessKey]; ok {
		return session
	}
	return identity{
		accountID: DefaultAccountID,
		arn:       "arn:aws:iam::" + DefaultAccountID + ":user/sandbox",
		keys:      accessKeys{ID: accessKey, Secret: "dummy"},
	}
}

// roleARN captures the account and the role's name.
var roleARN = regexp.MustCompile(`^arn:[\w-]+:iam::(\d{12}):role/(?:.+/)?([^/]+)$`)

func assumeRole(r awsRequest) reply {
	role := roleARN.FindStringSubmatch(r.params.Get("RoleArn"))
	if role == nil {
		return queryError(badRequest("ValidationError"), r.params.Get("RoleArn")+" is invalid")
	}
	session := identity{
		accountID: role[1],
		arn:       fmt.Sprintf("arn:aws:sts::%s:assumed-role/%s/%s", role[1], role[2], r.params.Get("RoleSessionName")),
		role:      role[0],
		keys:      accessKeys{"ASIA" + rand.Text()[:16], rand.Text(), rand.Text(), time.Now().Add(time.Hour).UTC().Truncate(time.Second)},
	}
	r.region.aws.sessions[session.keys.ID] = session
	return xmlReply("AssumeRoleResponse", struct {
		Keys accessKeys `xml:"AssumeRoleResult>Credentials"`
		ARN  string     `xml:"AssumeRoleResult>AssumedRoleUser>Arn"`
	}{session.keys, session.arn})
}

func getCallerIdentity(r awsRequest) reply {
	return xmlReply("GetCallerIdentityResponse", struct {
		Account string `xml:"GetCallerIdentityResult>Account"`
		ARN     string `xml:"GetCallerIdentityResult>Arn"`
	}{r.caller.accountID, r.caller.arn})
}
