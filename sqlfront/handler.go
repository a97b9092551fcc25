package sqlfront

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"tocsin/engine/catalog"
	"tocsin/engine/jobs"
	"tocsin/engine/spec"
	"tocsin/engine/subscribe"
	"tocsin/sqlfront/dml"
	"tocsin/sqlfront/plan"
	"tocsin/sqlfront/settings"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

const (
	// maxMsgBytes bounds the rows of one run. A longer backlog takes several.
	maxMsgBytes = 64 << 20
	// clockPoll is how often a throttled handler with rows waiting looks at
	// the database's clock, which need not be the system's.
	clockPoll = 100 * time.Millisecond
)

// Handlers returns the runner of the jobs that CREATE HANDLER makes.
func (f *Frontend) Handlers() jobs.Runner { return handlers{f} }

type handlers struct{ front *Frontend }

// handler runs a body in a session of its own, as an admin.
type handler struct {
	session    *Session
	statements []*prepared
	// batchSize and throttle are zero if they were not given.
	batchSize int64
	throttle  time.Duration
}

func (f *Frontend) newHandler(job *catalog.Job, stream *catalog.Table) (_ *handler, err error) {
	h := &handler{}
	values := settings.Defaults
	for name, value := range job.Options {
		var number int64
		switch name {
		case "batch_size":
			h.batchSize, _ = strconv.ParseInt(value, 10, 64)
			number = h.batchSize
		case "throttle":
			number, err = column.ParseDuration(value)
			h.throttle = time.Duration(min(number, 1<<50)) * time.Microsecond
		case spec.OptionTimeZone:
			values, err = values.With("TimeZone", value)
			number = 1
		default:
			return nil, sqlerr.New(sqlerr.InvalidObjectDefinition, "a handler has no option %q", name).
				Suggest(name, []string{"offset", "batch_size", "throttle", spec.OptionTimeZone}, "Its options are offset, batch_size, throttle and time_zone.")
		}
		if err != nil || number <= 0 {
			return nil, sqlerr.New(sqlerr.InvalidObjectDefinition, "invalid value for option %s: %q", name, value).
				WithHint("For example: batch_size = 1000, throttle = '1s', time_zone = 'Europe/Berlin'.")
		}
	}
	h.session = f.newSession(nobody{}, "", values)
	h.session.msg = &column.Rows{Columns: stream.Schema()}
	if h.statements, err = split(job.Body); err == nil && len(h.statements) == 0 {
		err = sqlerr.New(sqlerr.InvalidObjectDefinition, "the handler's body is empty").WithHint(bodyHint)
	}
	return h, err
}

const bodyHint = "A body is made of INSERT, UPDATE and DELETE, without RETURNING or parameters."

// check plans one of the body's statements.
func (h *handler) check(st *prepared) error {
	if err := h.session.check(st); err != nil {
		return err
	}
	if pl := st.plan; !pl.Writes || pl.Once || pl.Fields != nil || len(pl.Params) > 0 {
		return plan.Unsupported("this statement in a handler", bodyHint)
	}
	return nil
}

// Check writes out the definition. CREATE HANDLER has checked it.
func (handlers) Check(job *catalog.Job) error {
	var options []string
	for _, name := range slices.Sorted(maps.Keys(job.Options)) {
		options = append(options, name+" = "+column.QuoteLiteral(job.Options[name]))
	}
	with := ""
	if options != nil {
		with = " WITH (" + strings.Join(options, ", ") + ")"
	}
	quote := "$$"
	for i := 0; strings.Contains(job.Body+"$", quote); i++ {
		quote = fmt.Sprintf("$body%d$", i)
	}
	job.Shown = fmt.Sprintf("CREATE HANDLER %s ON %s%s AS %s", column.QuoteName(job.Name), spec.QuoteStream(job.Stream), with, quote+job.Body+quote)
	return nil
}

// Run follows the stream from the offset that was last committed.
func (r handlers) Run(ctx context.Context, run *jobs.Run) error {
	db := r.front.db
	subscriber, err := run.Subscribe(ctx)
	if err != nil {
		return err
	}
	h, err := r.front.newHandler(run.Job, subscriber.Table())
	if err != nil {
		return err
	}
	defer h.session.Close()
	previous, backlog := db.Now(), false
	for {
		if !backlog {
			if err := h.await(ctx, subscriber, previous); err != nil {
				return err
			}
		}
		before := subscriber.Table()
		if subscriber.Widen(); subscriber.Table() != before {
			h.session.msg.Columns = subscriber.Table().Schema()
		}
		var next int64
		if next, backlog, err = h.read(ctx, subscriber, run); err != nil {
			return err
		}
		if len(h.session.msg.Batches) == 0 {
			continue
		}
		for err = h.handle(ctx, run, next); sqlerr.Is(err, sqlerr.SerializationFailure); {
			err = h.handle(ctx, run, next)
		}
		if err != nil {
			return err
		}
		run.Report(nil)
		h.session.msg.Batches, previous = nil, db.Now()
	}
}

// await returns when the body is due to run.
func (h *handler) await(ctx context.Context, subscriber *subscribe.Subscriber, previous time.Time) error {
	if h.throttle == 0 {
		return subscriber.WaitFor(ctx, max(h.batchSize, 1))
	}
	if err := subscriber.Wait(ctx); err != nil {
		return err
	}
	for {
		left := h.throttle - h.session.now().Sub(previous).Abs()
		if left <= 0 {
			return nil
		}
		short, cancel := context.WithTimeout(ctx, min(left, clockPoll))
		err := subscriber.WaitFor(short, cmp.Or(h.batchSize, math.MaxInt64))
		if cancel(); !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
}

// read puts the waiting rows in msg, and returns the offset after them, and
// whether some did not fit.
func (h *handler) read(ctx context.Context, subscriber *subscribe.Subscriber, run *jobs.Run) (next int64, backlog bool, _ error) {
	msg := h.session.msg
	var size int
	for waiting := max(subscriber.Waiting(), 1); waiting > 0; {
		if size >= maxMsgBytes {
			return next, true, nil
		}
		before := *subscriber
		rows, first, err := subscriber.Poll()
		if lost, overtaken := errors.AsType[*subscribe.RowsDropped](err); overtaken {
			// The rows before the gap are handled first.
			if len(msg.Batches) > 0 {
				*subscriber = before
				return next, true, nil
			}
			if err = run.PassOver(ctx, lost); err == nil {
				continue
			}
			return next, false, err
		}
		if err != nil || rows == nil {
			return next, false, err
		}
		if n := len(msg.Batches); n == 0 || msg.Batches[n-1].Full() {
			msg.Batches = append(msg.Batches, column.NewBatch(msg.Columns))
		}
		rows = dml.WithOffsets([]*column.Batch{rows}, first)[0]
		msg.Batches[len(msg.Batches)-1].AppendRange(rows, 0, rows.Len())
		next, size, waiting = first+int64(rows.Len()), size+rows.Size(), waiting-int64(rows.Len())
	}
	return next, false, nil
}

// handle runs the body on msg, and commits its writes with the new offset.
func (h *handler) handle(ctx context.Context, run *jobs.Run, next int64) (err error) {
	s := h.session
	defer s.settle(&err)
	s.begin()
	for _, st := range h.statements {
		if err := h.check(st); err != nil {
			return err
		}
		if err := s.start(ctx, &portal{statement: st, plan: st.plan}); err != nil {
			return err
		}
	}
	run.SaveOffset(s.txn.tx, next)
	return s.commit(ctx)
}

// CheckHandler plans the statements of a new handler, and returns the relations that they name.
func (s *Session) CheckHandler(job *catalog.Job, stream *catalog.Table) (uses []string, err error) {
	h, err := s.front.newHandler(job, stream)
	for i := 0; err == nil && i < len(h.statements); i++ {
		if err = h.check(h.statements[i]); err == nil {
			uses = append(uses, h.statements[i].plan.Uses...)
		}
	}
	return uses, err
}
