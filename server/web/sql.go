package web

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"tocsin/engine/catalog"
	"tocsin/sqlfront"
	"tocsin/storage/column"
	"tocsin/storage/jsonscan"
	"tocsin/storage/sqlerr"
)

const (
	// A statement has at most this many parameters, as in PostgreSQL.
	maxParams = 65_535
	// maxKept bounds the answer to a statement that has an Idempotency-Key.
	maxKept = 1 << 20
)

// statement is the body of POST /v1/sql.
type statement struct {
	SQL    string `json:"sql"`
	Params params `json:"params"`
}

// params are in text, with nil for NULL.
type params [][]byte

// UnmarshalJSON takes the content of a string, and anything else as it is written.
func (p *params) UnmarshalJSON(text []byte) error {
	*p = nil
	if string(text) == "null" {
		return nil
	} else if text[0] != '[' {
		return errors.New("params is not an array")
	}
	var err error
	var scratch []byte
	scanner := jsonscan.Scanner{Text: text}
	for _, value := range scanner.Parts(&err) {
		if len(*p) == maxParams {
			return errors.New("it has more than 65535 params")
		}
		switch value[0] {
		case 'n':
			value = nil
		case '"':
			value, _ = jsonscan.Unquote(value, &scratch)
		}
		*p = append(*p, bytes.Clone(value))
	}
	return err
}

func readStatement(content []byte) (st statement, err error) {
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.DisallowUnknownFields()
	if err = column.CheckEncoding(content); err != nil { // or the decoder would quietly replace it
		return st, err
	}
	err = decoder.Decode(&st)
	if _, end := decoder.Token(); err == nil && !errors.Is(end, io.EOF) {
		err = errors.New("more follows the object")
	} else if err == nil && st.SQL == "" {
		err = errors.New("sql is missing")
	}
	if err != nil {
		return st, sqlerr.New(sqlerr.InvalidTextRepresentation, "the body is not a statement: %.200s", strings.TrimPrefix(err.Error(), "json: ")).
			WithHint(`Send JSON such as {"sql": "SELECT $1 + 1", "params": [41]}.`)
	}
	return st, nil
}

// runSQL serves POST /v1/sql.
func (s *Server) runSQL(r *request) error {
	content, err := s.bodies.Read(r.w, r.Request, "")
	if err != nil {
		return err
	}
	defer content.Release()
	st, err := readStatement(content.Bytes)
	if err != nil {
		return err
	}
	out := new(result)
	session, err := s.front.Open(r.user, nil, out)
	if err != nil {
		return err
	}
	defer session.Close()
	if r.Header.Get(keyHeader) != "" {
		return s.once(r, content.Bytes, func(key *claim) (answer, error) { return runKeyed(r.Context(), session, st, out, key) })
	}
	started := false
	out.spill = func(part []byte) error {
		r.w.Header().Set("Content-Type", "application/json")
		started = true
		return stream(r.w, part)
	}
	err = session.Run(r.Context(), st.SQL, st.Params)
	switch {
	case started:
		_ = sendPart(r.w, out.end(s.cause(err))) // nobody is left to tell
	case err == nil:
		answer{http.StatusOK, out.end(nil)}.send(r.w)
	default:
		return err
	}
	return nil
}

// runKeyed commits the answer with what the statement has written.
func runKeyed(ctx context.Context, session *sqlfront.Session, st statement, out *result, key *claim) (answer, error) {
	if err := session.Run(ctx, "BEGIN", nil); err != nil {
		return answer{}, err
	}
	*out = result{}
	if err := session.Run(ctx, st.SQL, st.Params); err != nil {
		return answer{}, err
	}
	a := answer{http.StatusOK, out.end(nil)}
	role, err := session.Role()
	if err != nil {
		return answer{}, err
	}
	// Other statements with rows write nothing, or show a secret that must not be stored.
	verb, _, _ := strings.Cut(out.tag, " ")
	writes := out.fields == nil || verb == "INSERT" || verb == "UPDATE" || verb == "DELETE"
	if writes && role.Includes(catalog.WriterRole) && session.InBlock() {
		key.save(session.Tx(), a)
	}
	return a, session.Run(ctx, "COMMIT", nil)
}
