package web

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"time"

	"tocsin/engine/txn"
	"tocsin/server/payload/lineprotocol"
	"tocsin/server/web/access"
	"tocsin/server/web/points"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// influx1 and influx2 are the dialects of the two versions of InfluxDB's API.
type (
	influx1 struct{}
	influx2 struct{ native }
)

func (influx1) credentials(r *http.Request) access.Credentials {
	query := r.URL.Query()
	return cmp.Or(access.CredentialsOf(r), access.Credentials{User: query.Get("u"), Secret: query.Get("p")})
}

// oneLine is an error for a client that shows a single text.
func oneLine(e *sqlerr.Error) string {
	if e.Hint == "" {
		return e.Message
	}
	return e.Message + " (" + e.Hint + ")"
}

func (influx1) refusal(_ int, e *sqlerr.Error) any { return map[string]string{"error": oneLine(e)} }

var influxCodes = map[int]string{
	http.StatusUnauthorized: "unauthorized", http.StatusForbidden: "forbidden", http.StatusRequestEntityTooLarge: "request too large",
	http.StatusUnsupportedMediaType: "unsupported media type", http.StatusUnprocessableEntity: "unprocessable entity",
	http.StatusInternalServerError: "internal error", http.StatusServiceUnavailable: "unavailable", http.StatusTemporaryRedirect: "unavailable",
}

func (influx2) refusal(status int, e *sqlerr.Error) any {
	return map[string]string{"code": cmp.Or(influxCodes[status], "invalid"), "message": oneLine(e)}
}

// influxVersion is that of the API which has both ways of writing. Clients look for it.
const influxVersion = "1.8.0-tocsin"

func (s *Server) ping(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("X-Influxdb-Version", influxVersion)
	stored.send(w)
}

func (s *Server) health(w http.ResponseWriter, _ *http.Request) {
	status, word := http.StatusOK, "pass"
	if s.db.Err() != nil {
		status, word = http.StatusServiceUnavailable, "fail"
	}
	jsonAnswer(status, map[string]string{"name": "tocsin", "status": word}).send(w)
}

// harmlessQuery matches what writers send before they write. tocsin has one database, so it is as good as done.
var harmlessQuery = regexp.MustCompile(`(?i)^\s*create\s+database\s+[^;]+;?\s*$`)

func (s *Server) influxQuery(r *request) error {
	content, err := s.bodies.Read(r.w, r.Request, "")
	if err != nil {
		return err
	}
	defer content.Release()
	form, _ := url.ParseQuery(string(content.Bytes[:min(len(content.Bytes), maxHeaderBytes)])) // what cannot be read is refused below
	if !harmlessQuery.MatchString(cmp.Or(form.Get("q"), r.URL.Query().Get("q"))) {
		return sqlerr.New(sqlerr.FeatureNotSupported, "InfluxQL is not supported, except for CREATE DATABASE").WithHint("Send SQL to /v1/sql, or use psql.")
	}
	r.w.Header().Set("X-Influxdb-Version", influxVersion)
	answer{http.StatusOK, []byte(`{"results":[{"statement_id":0}]}` + "\n")}.send(r.w)
	return nil
}

// writePoints serves POST /write and /api/v2/write.
func (s *Server) writePoints(r *request) error {
	name := r.URL.Query().Get("precision")
	precision, ok := lineprotocol.Precision(name)
	if !ok {
		return sqlerr.New(sqlerr.InvalidParameterValue, "%.100q is not a precision", name).WithHint("Say ns, us, ms, s, m or h.")
	}
	return s.write(r, "", func(tx *txn.Txn, content []byte) (answer, error) {
		var rejected rejections
		now := s.db.Now()
		text := &points.Text{
			Bytes: content, Precision: precision, Now: now, Default: s.db.Default(r.Context(), now, time.UTC),
			Reject: func(number int, line []byte, reason error) error {
				return rejected.add(line, func() string {
					return fmt.Sprintf("unable to parse line %d, '%s': %v", number, column.Excerpt(line), reason)
				})
			},
		}
		for {
			err := s.decoding(r.Context(), func() error { return text.Store(r.Context(), tx, s.db.Catalog()) })
			if err == nil {
				return s.conclude(r, tx, &rejected, "line protocol")
			}
			tx.RollbackTo(txn.Mark{})
			rejected = rejections{}
			if err := s.prepareRetry(r, text, err); err != nil {
				return answer{}, err
			}
		}
	})
}

// prepareRetry removes the cause of a failure to store text, or returns it.
func (s *Server) prepareRetry(r *request, text *points.Text, failure error) error {
	switch {
	case points.BreaksConstraint(failure) && !text.Singly:
		text.Singly = true
		return nil
	case !errors.Is(failure, points.ErrMissing):
		return failure
	}
	text.Extended = true
	var wanted map[string]column.Schema
	err := s.decoding(r.Context(), func() error {
		wanted = text.Missing(s.db.Catalog())
		return nil
	})
	if err != nil || len(wanted) == 0 {
		return err
	}
	return s.db.Define.Extend(r.Context(), wanted, points.MaxTables, points.MaxColumns)
}
