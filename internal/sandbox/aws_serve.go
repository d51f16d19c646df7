package sandbox

import (
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// service is one of AWS's APIs. Each has its own encoding, and its own words for the same errors.
type service struct {
	prefix     string // of its IAM actions
	operation  func(awsRequest) string
	operations map[string]func(awsRequest) reply // they run under the lock
	refuse     func(awsError, string) reply      // encodes an error and its message

	throttled, denied, failed awsError
}

// services are keyed by the name that requests are signed for.
var services = map[string]service{
	"ec2": ec2Service, "eks": eksService, "tagging": taggingService, "secretsmanager": secretsService, "sts": stsService,
	"ssm": ssmService, "iam": iamService,
}

type awsRequest struct {
	*http.Request

	body   []byte
	params url.Values // the form that EC2 and STS take
	caller identity
	region *Region
}

// targetOperation reads the operation's name as the JSON protocol sends it.
func targetOperation(r awsRequest) string {
	_, name, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	return name
}

// credentialScope captures the access key, the region and the service.
var credentialScope = regexp.MustCompile(`Credential=([^/]+)/\d{8}/([^/]+)/([^/]+)/aws4_request`)

func (a *AWS) serve(w http.ResponseWriter, r *http.Request) {
	scope := credentialScope.FindStringSubmatch(r.Header.Get("Authorization"))
	body, err := io.ReadAll(r.Body)
	if err != nil || scope == nil || services[scope[3]].operation == nil {
		http.Error(w, "the request is cut short, or not signed for a service that is simulated", http.StatusBadRequest)
		return
	}
	request := awsRequest{Request: r, body: body, caller: a.identify(scope[1])}
	request.params, _ = url.ParseQuery(string(body)) // the other services' bodies are no forms
	request.region = a.Region(request.caller.accountID, scope[2])
	request.caller.arn = strings.Replace(request.caller.arn, "arn:aws:", "arn:"+request.region.partition()+":", 1)
	a.answer(services[scope[3]], request).write(w)
}

func (a *AWS) answer(s service, r awsRequest) reply {
	name := s.operation(r)
	call := Call{s.prefix + ":" + name, r.region.accountID, r.region.region}
	operate, served := s.operations[name]
	if !served {
		return s.refuse(badRequest("InvalidAction"), "The sandbox does not serve "+call.Action)
	}
	decide, throttled := a.admit(call)
	if throttled {
		return s.refuse(s.throttled, "Rate exceeded")
	}
	fate := Serve
	if decide != nil {
		fate = decide(call)
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	if refusal, ok := a.authorize(s, r, call.Action); !ok {
		return refusal
	}
	switch fate {
	case Serve:
		return operate(r)
	case LoseReply:
		operate(r)
	}
	return s.refuse(s.failed, "An internal error has occurred")
}

func (a *AWS) admit(call Call) (decide func(Call) Fate, throttled bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.calls, a.called = append(a.calls, call), append(a.called, time.Now())
	return a.decide, a.throttle > 0 && len(a.calls)%a.throttle == 0
}

// page returns the results that a token leads to, and the next token if there are more.
// A token that it did not give out leads to the first page.
func page[T any](a *AWS, all []T, token string) (results []T, next string) {
	from, _ := strconv.Atoi(token)
	results = all[min(max(from, 0), len(all)):]
	if len(results) <= a.pageSize {
		return results, ""
	}
	return results[:a.pageSize], strconv.Itoa(from + a.pageSize)
}
