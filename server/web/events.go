package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"

	"tocsin/engine/subscribe"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// heartbeat is the longest that an event stream is silent, so that proxies keep it and clients can tell that it lives.
const heartbeat = 15 * time.Second

// firstOffset prefers Last-Event-ID, since a client that resumes repeats its first URL.
func firstOffset(r *request) (int64, error) {
	last, from := r.Header.Get("Last-Event-ID"), r.URL.Query().Get("from")
	if last == "" && from == "" {
		return subscribe.NewRows, nil
	}
	offset, err := strconv.ParseInt(cmp.Or(last, from), 10, 64)
	if last != "" && offset < math.MaxInt64 {
		offset++
	}
	if err != nil || offset < 0 {
		return 0, sqlerr.New(sqlerr.InvalidParameterValue, "%.100q is not an offset", cmp.Or(last, from)).WithHint("Offsets are counted from 0.")
	}
	return offset, nil
}

// sendEvents serves GET /v1/streams/NAME.
func (s *Server) sendEvents(r *request) error {
	from, err := firstOffset(r)
	if err != nil {
		return err
	}
	subscriber, err := s.db.Subscribe(r.PathValue("name"), from)
	if _, dropped := errors.AsType[*subscribe.RowsDropped](err); dropped {
		return withStatus(http.StatusGone, err)
	} else if sqlerr.Is(err, sqlerr.UndefinedTable) {
		return withStatus(http.StatusNotFound, err)
	} else if err != nil {
		return err
	}
	r.w.Header().Set("Content-Type", "text/event-stream")
	r.w.Header().Set("X-Accel-Buffering", "no") // for nginx
	if r.Method == http.MethodHead {
		return nil
	}
	// With this id, a client that is cut off before its first row misses none.
	err = stream(r.w, fmt.Appendf(nil, "id: %d\n\n", subscriber.Offset()-1))
	for text := []byte(nil); err == nil; {
		text, err = s.sendNext(r, subscriber, text[:0])
	}
	_ = sendPart(r.w, fmt.Appendf(nil, "event: error\ndata: %s\n", jsonText(native{}.refusal(0, sqlerr.From(s.cause(err))))))
	return nil
}

// sendNext sends the next rows, or a heartbeat. It returns text, which is its memory.
func (s *Server) sendNext(r *request, subscriber *subscribe.Subscriber, text []byte) ([]byte, error) {
	waiting, cancel := context.WithTimeout(r.Context(), heartbeat)
	defer cancel()
	if err := subscriber.Wait(waiting); err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return text, err
	}
	// The token may have been dropped, or the password changed.
	if _, err := s.login(r); err != nil || r.Context().Err() != nil {
		return text, cmp.Or(err, r.Context().Err())
	}
	subscriber.Widen()
	rows, first, err := subscriber.Poll()
	if err != nil {
		return text, err
	} else if rows == nil {
		return text, stream(r.w, []byte(":\n\n"))
	}
	for i := range rows.Len() {
		text = appendEvent(text, subscriber.Table().Columns, rows, i, first+int64(i))
		if len(text) >= partSize {
			if err := sendPart(r.w, text); err != nil {
				return text, err
			}
			text = text[:0]
		}
	}
	return text, stream(r.w, text)
}

func appendEvent(b []byte, columns column.Schema, rows *column.Batch, i int, offset int64) []byte {
	b = append(strconv.AppendInt(append(b, "id: "...), offset, 10), "\ndata: "...)
	start := len(b)
	b = strconv.AppendInt(append(b, `{"`+column.OffsetName+`":`...), offset, 10)
	for place, c := range columns {
		b = append(appendString(append(b, ','), c.Name), ':')
		b = rows.Columns[place].FormatJSON(b, i, time.UTC)
	}
	// A json value may keep its line breaks, which would end the event.
	for at, c := range b[start:] {
		if c == '\n' || c == '\r' {
			b[start+at] = ' '
		}
	}
	return append(b, "}\n\n"...)
}
