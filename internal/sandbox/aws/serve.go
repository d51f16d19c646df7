package awssim

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"slipway/internal/sandbox/sim"
)

// service is one of AWS's APIs. Each has its own encoding and its own error codes.
type service struct {
	prefix     string // of its IAM actions
	operation  func(awsRequest) string
	operations operations
	errorReply func(awsError, string) reply // encodes an error and its message

	throttled, denied, failed awsError
}

// operations maps the name of an operation to its handler, which runs under AWS's lock.
type operations map[string]func(awsRequest) reply

// services are keyed by the name that requests are signed for.
var services = map[string]service{
	"ec2":            ec2Service,
	"eks":            eksService,
	"iam":            queryService("iam", "ServiceFailure", operations{"GetRole": getRole, "SimulatePrincipalPolicy": simulatePrincipalPolicy}),
	"sts":            queryService("sts", "InternalFailure", operations{"AssumeRole": assumeRole, "GetCallerIdentity": getCallerIdentity}),
	"ssm":            jsonService("ssm", "ThrottlingException", "InternalServerError", operations{"GetParameter": getParameter}),
	"tagging":        jsonService("tag", "ThrottledException", "InternalServiceException", operations{"GetResources": getResources}),
	"secretsmanager": jsonService("secretsmanager", "ThrottlingException", "InternalServiceError", operations{"GetSecretValue": getSecretValue}),
}

func queryService(prefix, failed string, served operations) service {
	return service{prefix, formAction, served, queryError,
		badRequest("Throttling"), awsError{http.StatusForbidden, "AccessDenied"}, awsError{http.StatusInternalServerError, failed}}
}

func jsonService(prefix, throttled, failed string, served operations) service {
	return service{prefix, targetOperation, served, jsonError,
		badRequest(throttled), badRequest("AccessDeniedException"), awsError{http.StatusInternalServerError, failed}}
}

type awsRequest struct {
	*http.Request

	params url.Values // the form that EC2, IAM and STS take
	input  jsonInput  // the body that the other services take
	caller identity
	region *Region
}

// jsonInput holds the fields of every JSON request.
type jsonInput struct {
	eksInput
	resourceQuery
	SecretID string
	Name     string // of an SSM parameter
}

// targetOperation reads the operation's name as the JSON protocol sends it.
func targetOperation(r awsRequest) string {
	_, name, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	return name
}

// credentialScope captures the access key, the region and the service.
var credentialScope = regexp.MustCompile(`Credential=([^/]+)/\d{8}/([^/]+)/([^/]+)/aws4_request`)

var readOperation = regexp.MustCompile(`^(Describe|List|Get|Simulate|AssumeRole)`)

// parse returns a nil scope unless the request is signed for a service that is simulated.
func parse(r *http.Request, body []byte) (request awsRequest, scope []string) {
	scope = credentialScope.FindStringSubmatch(r.Header.Get("Authorization"))
	if scope == nil || services[scope[3]].operation == nil {
		return awsRequest{}, nil
	}
	params, _ := url.ParseQuery(string(body)) // the other services do not send forms
	return awsRequest{Request: r, params: params}, scope
}

// DescribeRequest names a request to AWS, such as "ec2:CreateTags", and says whether it writes.
func DescribeRequest(r *http.Request, body []byte) (name string, writes, isAWS bool) {
	request, scope := parse(r, body)
	if scope == nil {
		return "", false, false
	}
	operation := services[scope[3]].operation(request)
	return strings.TrimSuffix(services[scope[3]].prefix+":"+operation+" "+r.URL.Path, " /"), !readOperation.MatchString(operation), true
}

func (a *AWS) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	request, scope := parse(r, body)
	if err == nil && bytes.HasPrefix(body, []byte("{")) {
		err = json.Unmarshal(body, &request.input)
	}
	if err != nil || scope == nil {
		http.Error(w, "the request is cut short, malformed, or not signed for a service that is simulated", http.StatusBadRequest)
		return
	}
	request.caller = a.identify(scope[1])
	request.region = a.Region(request.caller.accountID, scope[2])
	request.caller.arn = strings.Replace(request.caller.arn, "arn:aws:", "arn:"+request.region.partition()+":", 1)
	a.answer(services[scope[3]], request).write(w)
}

func (a *AWS) answer(s service, r awsRequest) reply {
	name := s.operation(r)
	call := Call{s.prefix + ":" + name, r.region.accountID, r.region.region}
	operate, served := s.operations[name]
	if !served {
		return s.errorReply(badRequest("InvalidAction"), "The sandbox does not serve "+call.Action)
	}
	decide, throttled := a.admit(call)
	if throttled {
		return s.errorReply(s.throttled, "Rate exceeded")
	}
	outcome := Serve
	if decide != nil {
		outcome = decide(call)
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	if refusal, ok := a.authorize(s, r, call.Action); !ok {
		return refusal
	}
	switch outcome {
	case Serve:
		return operate(r)
	case LoseReply:
		operate(r)
	}
	return s.errorReply(s.failed, "An internal error has occurred")
}

func (a *AWS) admit(call Call) (decide func(Call) Outcome, throttled bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.calls, a.called = append(a.calls, call), append(a.called, time.Now())
	return a.intercept, a.throttle > 0 && len(a.calls)%a.throttle == 0
}

// page returns the page for a token, and the next token if there are more results. An unknown token gives the first page.
func page[T any](a *AWS, all []T, token string) (results []T, next string) {
	from, _ := strconv.Atoi(token)
	results = all[min(max(from, 0), len(all)):]
	if len(results) <= a.pageSize {
		return results, ""
	}
	return results[:a.pageSize], strconv.Itoa(from + a.pageSize)
}

// reply is an encoded response. It is built under AWS's lock and sent after that is released.
type reply struct {
	status int
	header http.Header
	body   []byte
}

func (r reply) write(w http.ResponseWriter) {
	maps.Copy(w.Header(), r.header)
	w.WriteHeader(r.status)
	_, _ = w.Write(r.body) // fails only if the client has disconnected
}

func xmlReply[T any](root string, body T) reply {
	var text bytes.Buffer
	err := xml.NewEncoder(&text).EncodeElement(body, xml.StartElement{Name: xml.Name{Local: root}})
	return reply{http.StatusOK, http.Header{"Content-Type": {"text/xml"}}, sim.Must(text.Bytes(), err)}
}

func jsonReply[T any](body T) reply {
	return reply{http.StatusOK, http.Header{"Content-Type": {"application/json"}}, sim.Encode(body)}
}

// awsError is an HTTP status and an error code.
type awsError struct {
	status int
	code   string
}

func badRequest(code string) awsError { return awsError{http.StatusBadRequest, code} }

// withStatus gives an encoded error its status.
func (e awsError) withStatus(r reply) reply {
	r.status = e.status
	return r
}

type errorBody struct {
	Code    string `json:"__type"`
	Message string `json:"message"`
}

func ec2Error(e awsError, message string) reply {
	return e.withStatus(xmlReply("Response", struct {
		Error errorBody `xml:"Errors>Error"`
	}{errorBody{e.code, message}}))
}

func queryError(e awsError, message string) reply {
	return e.withStatus(xmlReply("ErrorResponse", struct{ Error errorBody }{errorBody{e.code, message}}))
}

func jsonError(e awsError, message string) reply {
	return e.withStatus(jsonReply(errorBody{e.code, message}))
}
