package sqlfront

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/catalog"
	"tocsin/engine/subscribe"
	"tocsin/sqlfront/plan"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

const (
	maxListeners = 1000
	// notifyRows is about how many notifications go out before the client's
	// next statement gets its turn.
	notifyRows = 10_000
)

// listener is a LISTEN: a place in a stream, and a goroutine that waits there.
// No row is read until the client can be sent it.
type listener struct {
	stream     string
	subscriber *subscribe.Subscriber
	stop       context.CancelFunc
	// names is jsonNames of the columns of named.
	named *catalog.Table
	names [][]byte
}

// listenChange is a LISTEN, or without a subscriber an UNLISTEN. An empty stream
// stands for all.
type listenChange struct {
	stream     string
	subscriber *subscribe.Subscriber
}

func (s *Session) planListen(stmt *pg.ListenStmt, _ plan.Input) (*plan.Plan, error) {
	stream := stmt.Conditionname
	return plan.Command("LISTEN", func(context.Context) error {
		if s.listeners[stream] == nil && len(s.listeners) >= maxListeners {
			return errTooManyListeners()
		}
		subscriber, err := s.front.db.Subscribe(stream, subscribe.NewRows)
		if err != nil {
			return err
		}
		return s.changeListens(listenChange{stream, subscriber})
	}), nil
}

func (s *Session) planUnlisten(stmt *pg.UnlistenStmt, _ plan.Input) (*plan.Plan, error) {
	return plan.Command("UNLISTEN", func(context.Context) error { return s.changeListens(listenChange{stream: stmt.Conditionname}) }), nil
}

func (s *Session) changeListens(c listenChange) error {
	if len(s.txn.listens) >= maxListeners {
		return errTooManyListeners()
	}
	s.txn.listens = append(s.txn.listens, c)
	return nil
}

func errTooManyListeners() error {
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "a session can listen to at most %d streams", maxListeners).
		WithHint("UNLISTEN some, or use another connection.")
}

func (s *Session) applyListens(changes []listenChange) {
	for _, c := range changes {
		if c.subscriber == nil {
			s.unlisten(c.stream)
		} else if s.listeners[c.stream] == nil {
			ctx, stop := context.WithCancel(context.Background())
			l := &listener{stream: c.stream, subscriber: c.subscriber, stop: stop}
			s.listeners[c.stream] = l
			bell := *c.subscriber
			s.pause.watchers.Go(func() { s.watch(ctx, l, bell) })
		}
	}
}

// unlisten stops the listener of a stream, or all of them.
func (s *Session) unlisten(stream string) {
	s.pause.mu.Lock()
	defer s.pause.mu.Unlock()
	for name, l := range s.listeners {
		if stream == "" || stream == name {
			l.stop()
			delete(s.listeners, name)
		}
	}
	s.pause.changed.Broadcast()
}

// watch sends a stream's rows whenever the session is paused between
// transactions. It waits on bell, a copy of the subscriber, since Ready may move
// the listener's own meanwhile.
func (s *Session) watch(ctx context.Context, l *listener, bell subscribe.Subscriber) {
	for ctx.Err() == nil {
		// An error, such as a dropped stream, is met again when polling.
		_ = bell.Wait(ctx)
		s.pause.mu.Lock()
		for ctx.Err() == nil && (!s.pause.on || s.txn.tx != nil) {
			s.pause.changed.Wait()
		}
		if ctx.Err() == nil {
			s.notify(l)
			bell = *l.subscriber
			if s.client.Flush() != nil {
				l.stop()
			}
		}
		s.pause.mu.Unlock()
	}
}

// notify sends the rows that wait for a listener. If it cannot go on, it says
// why and ends the listener.
func (s *Session) notify(l *listener) {
	payload := make([]byte, 0, 512)
	for sent := 0; sent < notifyRows; {
		l.subscriber.Widen()
		rows, first, err := l.subscriber.Poll()
		if err == nil && rows == nil {
			return
		}
		if err == nil {
			_, err = s.Role()
		}
		if lost := (*subscribe.RowsDropped)(nil); errors.As(err, &lost) {
			s.notice(sqlerr.Warningf("notifications of %q were lost: %s", l.stream, err))
			continue
		}
		if err == nil {
			if t := l.subscriber.Table(); t != l.named {
				l.named, l.names = t, jsonNames(t.Columns)
			}
			for i := 0; i < rows.Len() && err == nil; i++ {
				payload = appendJSONRow(payload[:0], l.names, rows, i, first, s.values.Zone)
				err = s.client.Notification(l.stream, payload)
			}
			sent += rows.Len()
		}
		if err != nil {
			s.notice(sqlerr.Warningf("no longer listening to %q: %s", l.stream, err))
			l.stop()
			delete(s.listeners, l.stream)
			return
		}
	}
}

// jsonNames returns the text that comes before each column's value.
func jsonNames(columns column.Schema) [][]byte {
	names := make([][]byte, len(columns))
	for i, c := range columns {
		names[i] = slices.Concat([]byte(", "), column.AppendJSONString(nil, []byte(c.Name)), []byte(": "))
	}
	return names
}

func appendJSONRow(b []byte, names [][]byte, rows *column.Batch, i int, first int64, zone *time.Location) []byte {
	b = strconv.AppendInt(append(b, `{"`+column.OffsetName+`": `...), first+int64(i), 10)
	for c, v := range rows.Columns {
		b = v.FormatJSON(append(b, names[c]...), i, zone)
	}
	return append(b, '}')
}
