package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"time"

	"tocsin/server/web/access"
	"tocsin/server/web/body"
	"tocsin/storage/sqlerr"
)

// answer is a whole response. Its body is JSON, or empty.
type answer struct {
	status int
	body   []byte
}

var stored = answer{status: http.StatusNoContent}

func jsonAnswer(status int, value any) answer { return answer{status, jsonText(value)} }

// jsonText is one line, with its end.
func jsonText(value any) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it has only text and numbers
	return text.Bytes()
}

func (a answer) send(w http.ResponseWriter) {
	if len(a.body) > 0 {
		w.Header().Set("Content-Type", "application/json")
	}
	w.WriteHeader(a.status)
	_ = sendPart(w, a.body) // nobody is left to tell
}

// sendPart gives up on a client that has stopped reading.
func sendPart(w http.ResponseWriter, part []byte) error {
	if err := http.NewResponseController(w).SetWriteDeadline(time.Now().Add(readerPatience)); err != nil {
		return err
	}
	_, err := w.Write(part)
	return err
}

// stream sends a part of an answer at once, and lets the next be long in coming.
func stream(w http.ResponseWriter, part []byte) error {
	control := http.NewResponseController(w)
	return errors.Join(sendPart(w, part), control.Flush(), control.SetWriteDeadline(time.Time{}))
}

// dialect is how a family of clients logs in and expects to be refused.
type dialect interface {
	credentials(*http.Request) access.Credentials
	// refusal returns the value to send as JSON.
	refusal(status int, e *sqlerr.Error) any
}

// native is the dialect of tocsin's own routes.
type native struct{}

func (native) credentials(r *http.Request) access.Credentials { return access.CredentialsOf(r) }

func (native) refusal(_ int, e *sqlerr.Error) any {
	return struct {
		Code    sqlerr.Code `json:"code"`
		Message string      `json:"message"`
		Detail  string      `json:"detail"`
		Hint    string      `json:"hint"`
	}{e.Code, e.Message, e.Detail, e.Hint}
}

// statusError is an error whose status does not follow from its SQLSTATE.
type statusError struct {
	error
	status int
}

func (e statusError) Unwrap() error { return e.error }

func withStatus(status int, err error) error { return statusError{err, status} }

// statusOf gives 503 to all that may go well when it is sent again, since agents then keep their data.
func statusOf(err error) int {
	if e, ok := errors.AsType[statusError](err); ok {
		return e.status
	}
	switch code := sqlerr.From(err).Code; {
	case errors.Is(err, body.ErrTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, body.ErrTooSlow):
		return http.StatusRequestTimeout
	case errors.Is(err, body.ErrEncoding):
		return http.StatusUnsupportedMediaType
	case code == sqlerr.InsufficientPrivilege:
		return http.StatusForbidden
	case code[:2] == "28":
		return http.StatusUnauthorized
	case code[:2] == "XX":
		return http.StatusInternalServerError
	case code[:2] == "53", code[:3] == "57P", code == sqlerr.IOError, code == sqlerr.SerializationFailure,
		code == sqlerr.TransactionResolutionUnknown, code == sqlerr.ReadOnlyTransaction:
		return http.StatusServiceUnavailable
	}
	return http.StatusBadRequest
}

func (s *Server) refuse(r *request, err error) {
	err = s.cause(err)
	status, e, header := statusOf(err), sqlerr.From(err), r.w.Header()
	if e.Code == sqlerr.ReadOnlyTransaction {
		e = sqlerr.New(e.Code, "%s", e.Message).WithHint("Send it again in a moment, or to a leader that has --web.")
		if leader := s.leaderURL(r); leader != "" {
			header.Set("Location", leader)
			status, e.Hint = http.StatusTemporaryRedirect, "Follow the header Location."
		}
	}
	switch status {
	case http.StatusUnauthorized:
		header.Set("WWW-Authenticate", `Basic realm="tocsin", charset="UTF-8"`)
	case http.StatusServiceUnavailable:
		header.Set("Retry-After", "1")
	}
	jsonAnswer(status, r.dialect.refusal(status, e)).send(r.w)
}

// leaderURL is the request's at the leader, if that is another node which is known to serve HTTP.
func (s *Server) leaderURL(r *request) string {
	u := url.URL{Scheme: "http", Host: s.db.LeaderWeb(), Path: r.URL.Path, RawPath: r.URL.RawPath, RawQuery: r.URL.RawQuery}
	if u.Host == "" {
		return ""
	}
	if r.TLS != nil {
		u.Scheme = "https"
	}
	return u.String()
}
