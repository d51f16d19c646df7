package sandbox

import (
	"bytes"
	"encoding/xml"
	"maps"
	"net/http"
)

// reply is an answer from AWS, encoded under the lock and sent without it.
type reply struct {
	status int
	header http.Header
	body   []byte
}

func (r reply) write(w http.ResponseWriter) {
	maps.Copy(w.Header(), r.header)
	w.WriteHeader(r.status)
	_, _ = w.Write(r.body) // a client that has gone needs no answer
}

func xmlReply[T any](root string, body T) reply {
	var text bytes.Buffer
	err := xml.NewEncoder(&text).EncodeElement(body, xml.StartElement{Name: xml.Name{Local: root}})
	return reply{http.StatusOK, http.Header{"Content-Type": {"text/xml"}}, must(text.Bytes(), err)}
}

func jsonReply[T any](body T) reply {
	return reply{http.StatusOK, http.Header{"Content-Type": {"application/json"}}, encode(body)}
}

// awsError is a kind of error, as one service names it.
type awsError struct {
	status int
	code   string
}

func badRequest(code string) awsError { return awsError{http.StatusBadRequest, code} }

// as gives an encoded error its status.
func (e awsError) as(r reply) reply {
	r.status = e.status
	return r
}

type errorBody struct {
	Code    string `json:"__type"`
	Message string `json:"message"`
}

func ec2Error(e awsError, message string) reply {
	return e.as(xmlReply("Response", struct {
		Error errorBody `xml:"Errors>Error"`
	}{errorBody{e.code, message}}))
}

func queryError(e awsError, message string) reply {
	return e.as(xmlReply("ErrorResponse", struct{ Error errorBody }{errorBody{e.code, message}}))
}

func jsonError(e awsError, message string) reply { return e.as(jsonReply(errorBody{e.code, message})) }
