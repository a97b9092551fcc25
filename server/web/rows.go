package web

import (
	"mime"
	"net/http"
	"net/url"
	"time"

	"tocsin/engine/txn"
	"tocsin/server/payload"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

var formats = map[string]payload.Format{
	"application/json":     payload.JSON,
	"application/jsonl":    payload.JSONLines,
	"application/x-ndjson": payload.JSONLines, "application/ndjson": payload.JSONLines,
	"application/jsonlines": payload.JSONLines, "application/x-jsonlines": payload.JSONLines,
	"text/csv": payload.CSV,
}

func rowMapping(contentType string, query url.Values) (m payload.Mapping, err error) {
	mediaType, _, _ := mime.ParseMediaType(contentType) // one that is malformed is not known either
	format, known := formats[mediaType]
	if !known {
		return m, withStatus(http.StatusUnsupportedMediaType, sqlerr.New(sqlerr.FeatureNotSupported, "rows cannot have the Content-Type %.100q", contentType).
			WithHint("Say application/json, application/jsonl or text/csv."))
	}
	m = payload.Mapping{Format: format, Header: true, Epoch: payload.Epochs[query.Get("epoch")]}
	if query.Has("epoch") && m.Epoch == 0 {
		return m, sqlerr.New(sqlerr.InvalidParameterValue, "%.100q is not a unit of epoch", query.Get("epoch")).WithHint("Say s, ms, us or ns.")
	}
	if query.Has("time_zone") {
		m.Zone, err = column.OptionZone(query.Get("time_zone"))
	}
	return m, err
}

// writeRows serves POST /v1/tables/NAME.
func (s *Server) writeRows(r *request) error {
	mapping, err := rowMapping(r.Header.Get("Content-Type"), r.URL.Query())
	if err != nil {
		return err
	}
	return s.write(r, "", func(tx *txn.Txn, content []byte) (answer, error) {
		objects, name := s.db.Catalog(), r.PathValue("name")
		t := objects.Tables[name] // which may be the input of an engine
		if t == nil {
			_, refusal := objects.Table(name)
			return answer{}, withStatus(http.StatusNotFound, refusal)
		}
		decoder, err := payload.New(mapping, objects, t)
		if err != nil {
			return answer{}, err
		}
		return stored, s.decoding(r.Context(), func() error {
			rows := tx.NewBatch(t)
			now := s.db.Now()
			decoder.Begin(now, s.db.Default(r.Context(), now, time.UTC))
			if rejected := decoder.Decode(rows, content, nil).Rejected; rejected != nil {
				return rejected
			}
			return tx.Insert(r.Context(), t, rows)
		})
	})
}

// writeMessage serves POST /v1/sources/NAME.
func (s *Server) writeMessage(r *request) error {
	var committed func()
	err := s.write(r, "", func(tx *txn.Txn, content []byte) (_ answer, err error) {
		committed, err = s.sources.Receive(r.Context(), tx, r.PathValue("name"), content)
		return stored, err
	})
	if sqlerr.Is(err, sqlerr.UndefinedObject) {
		return withStatus(http.StatusNotFound, err)
	}
	if err == nil && committed != nil {
		committed()
	}
	return err
}
