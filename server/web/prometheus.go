package web

import (
	"context"
	"fmt"
	"mime"
	"net/http"
	"time"

	"tocsin/engine/catalog"
	"tocsin/engine/txn"
	"tocsin/server/payload/remotewrite"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

const samplesName = "prometheus"

// writeSamples serves POST /api/v1/write.
func (s *Server) writeSamples(r *request) error {
	// A sender of a later version goes back to 1.0 on this status.
	if _, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); parameters["proto"] != "" && parameters["proto"] != "prometheus.WriteRequest" {
		return withStatus(http.StatusUnsupportedMediaType, sqlerr.New(sqlerr.FeatureNotSupported, "only remote write 1.0 is supported").
			WithHint("Set protobuf_message to prometheus.WriteRequest."))
	}
	return s.write(r, "snappy", func(tx *txn.Txn, content []byte) (answer, error) {
		t, places, err := s.samplesTable(r.Context())
		if err != nil {
			return answer{}, err
		}
		var rejected rejections
		decoder := &remotewrite.Decoder{Rest: content, Cache: &s.series, Reject: func(series []byte, reason error) error {
			return rejected.add(series, func() string { return fmt.Sprintf("series %q: %v", column.Excerpt(series), reason) })
		}}
		err = s.decoding(r.Context(), func() error { return s.insertSamples(r.Context(), tx, t, places, decoder) })
		if err != nil {
			return answer{}, err
		}
		return s.conclude(r, tx, &rejected, "remote write")
	})
}

// samplesTable returns the stream for samples, which it makes if need be, and the places of remotewrite.Columns in it.
func (s *Server) samplesTable(ctx context.Context) (t *catalog.Table, places []int, err error) {
	if s.db.Catalog().KindOf(samplesName) == "" {
		if _, err := s.db.Define.CreateTable(ctx, catalog.Table{Name: samplesName, Kind: catalog.Stream, Columns: remotewrite.Columns}, true); err != nil {
			return nil, nil, err
		}
	}
	t, refusal := s.db.Catalog().Table(samplesName)
	if refusal != nil {
		return nil, nil, refusal
	}
	for _, c := range remotewrite.Columns {
		place := t.Columns.Index(c.Name)
		if place < 0 || t.Columns[place].Type != c.Type {
			// Prometheus keeps its samples until this is put right.
			return nil, nil, withStatus(http.StatusServiceUnavailable,
				sqlerr.New(sqlerr.DatatypeMismatch, "%q has no column %q of type %s", samplesName, c.Name, c.Type).
					WithHint("Remote write needs (ts timestamptz, name text, labels jsonb, value double precision). Drop or rename the table."))
		}
		places = append(places, place)
	}
	return t, places, nil
}

func (s *Server) insertSamples(ctx context.Context, tx *txn.Txn, t *catalog.Table, places []int, decoder *remotewrite.Decoder) (err error) {
	for more := true; more; {
		rows := tx.NewBatch(t)
		if more, err = decoder.Fill(rows.Pick(places), t.Columns.RowsThatFit(places)); err != nil {
			return err
		}
		if err := rows.Complete(t.Columns, s.db.Default(ctx, s.db.Now(), time.UTC)); err != nil {
			return err
		}
		if err := tx.Insert(ctx, t, rows); err != nil {
			return err
		}
	}
	return nil
}
