package web

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/labstack/echo/v4"

	"slipway/internal/account"
	"slipway/internal/testkit"
)

func (s *site) connect() (net.Conn, error) {
	return net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
}

// begin sends only the head of a request. It returns the connection, and a function that reads the next answer.
func (c client) begin(request string, length int) (net.Conn, func() reply) {
	conn := testkit.Must(c.connect())
	c.t.Cleanup(func() { _ = conn.Close() })
	testkit.Check(conn.SetDeadline(time.Now().Add(waitTimeout)))
	testkit.Must(fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: %d\r\n", request, length))
	testkit.Check(c.header.Write(conn))
	testkit.Must(io.WriteString(conn, "\r\n"))
	answers := bufio.NewReader(conn)
	return conn, func() reply {
		c.t.Helper()
		response, err := http.ReadResponse(answers, nil)
		if err != nil {
			c.t.Fatalf("%s: %v", request, err)
		}
		defer response.Body.Close()
		return c.read(request, response)
	}
}

func TestARequestUnderWayFinishesDuringAGracefulStop(t *testing.T) {
	t.Parallel()
	s := start(t)
	id := s.requested(s.workload())
	conn, answer := s.program(account.Operator).with("Content-Type", "application/json").begin("POST /api/v1/upgrades/"+id+"/cancel", len("{}"))
	answer().want(http.StatusContinue)

	go s.stop()
	s.await("the listener to close", func() bool {
		late, err := s.connect()
		return err != nil || late.Close() != nil
	})
	testkit.Must(io.WriteString(conn, "{}"))
	answer().want(http.StatusOK).wantJSON(fields{"state": "cancelled"})
}

func TestABodyOverTheLimitIsRefusedBeforeItIsSent(t *testing.T) {
	t.Parallel()
	s := start(t)
	_, answer := s.program(account.Admin).begin("POST /api/v1/clusters", 100<<20)
	answer().problem(http.StatusRequestEntityTooLarge, "4 MiB")
	_, answer = s.browser(account.Admin).begin("POST /clusters", 100<<20)
	answer().follow().want(http.StatusRequestEntityTooLarge, "4 MiB")
	_, answer = s.program(account.Operator).begin("POST /api/v1/clusters/x/upgrades", 1<<20)
	answer().problem(http.StatusRequestEntityTooLarge, "256 KiB")
	_, answer = s.anonymous().begin("POST /login", 1<<20)
	answer().follow().want(http.StatusRequestEntityTooLarge, "256 KiB")
}

func TestABodyOfUnknownLengthIsHeldToTheLimitToo(t *testing.T) {
	t.Parallel()
	chunked := io.MultiReader(strings.NewReader(strings.Repeat("x", maxBody+1)))
	start(t).program(account.Operator).send(http.MethodPost, "/api/v1/upgrades/x/pause", "application/json", chunked).
		problem(http.StatusRequestEntityTooLarge, "256 KiB")
}

func TestAFormWithABrokenFieldIsRefusedWhole(t *testing.T) {
	t.Parallel()
	s := start(t)
	path, operator := "/clusters/"+s.workload().id+"/upgrades", s.program(account.Operator)
	for kind, body := range map[string]string{
		"application/x-www-form-urlencoded": "version=v1.34.1&holdWorkers=%zz",
		"multipart/form-data; boundary=b":   "--b\r\nContent-Disposition: form-data; name=\"version\"\r\n\r\nv1.34.1",
	} {
		operator.send(http.MethodPost, path, kind, strings.NewReader(body)).want(http.StatusUnprocessableEntity, "the form cannot be read")
	}
}

func TestAnInternalErrorIsLoggedAndNotShown(t *testing.T) {
	t.Parallel()
	const cause = "the cause, for the log only"
	s := startWith(t, setting{adjust: func(s *Server) {
		addLivePage(s, "/panics", func(echo.Context) error { panic(cause) })
	}})
	viewer := s.browser(account.Viewer)
	viewer.get("/panics").want(http.StatusInternalServerError, "internal error").wantInert()
	viewer.watch("/panics").until("internal error")
	if strings.Contains(s.sent.String(), cause) || !strings.Contains(s.log.String(), cause) {
		t.Errorf("the cause must be in the log and nowhere else; the log:\n%s", &s.log)
	}
}

func TestHealthzFailsWithTheDatabase(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.workload() // so that the jobs are past their first read
	s.anonymous().get("/healthz").want(http.StatusOK, "ok")
	s.anonymous().send(http.MethodHead, "/healthz", "", nil).want(http.StatusOK)
	testkit.Check(s.DB.Close())
	s.anonymous().get("/healthz").want(http.StatusInternalServerError)
}

func TestAnAnonymousCallerCannotFillTheLogWithOneRequest(t *testing.T) {
	t.Parallel()
	s := start(t)
	long := strings.Repeat("X", 20_000)
	s.anonymous().send(long, "/"+long, "", nil).want(http.StatusUnauthorized)
	s.stop()
	if log := s.log.String(); !strings.Contains(log, "status=401") || len(log) > 2000 {
		t.Errorf("the log has %d bytes: %.300s", len(log), log)
	}
}

func TestAWrongMethodIsToldTheRightOnes(t *testing.T) {
	t.Parallel()
	s := start(t)
	wrong := s.program(account.Admin).call("PUT /clusters", nil)
	wrong.problem(http.StatusMethodNotAllowed, "does not take PUT")
	if allowed := wrong.headers.Get("Allow"); !strings.Contains(allowed, "GET") || !strings.Contains(allowed, "POST") {
		t.Errorf("Allow is %q", allowed)
	}
}
