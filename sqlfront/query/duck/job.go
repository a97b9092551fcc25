package duck

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	db "github.com/duckdb/duckdb-go-bindings"

	"tocsin/sqlfront/query/turn"
	"tocsin/sqlfront/query/value"
)

// An id is a job's number and, in the low bits, a place in one of its lists.
const placeBits = 24

// interruptPatience is how long a cancelled statement's client waits for DuckDB to stop.
const interruptPatience = 200 * time.Millisecond

var (
	jobs    sync.Map // by number
	lastJob atomic.Int64
)

// Job is one statement: first the sources and functions that its SQL refers
// to, then its result. One goroutine at a time calls its methods.
type Job struct {
	database *Database
	number   int64
	tables   []*table
	calls    []*call
	// built sums the calls' built.
	built atomic.Int64

	ticket  *turn.Ticket
	session gate

	// reserved is the job's part of the budget, and chunkBytes that of the rows last fetched.
	reserved   atomic.Int64
	chunkBytes int64
	// weightColumn, unless zero, is the column with the size of each row, and
	// nested has the types of the arrays and records before it.
	weightColumn int
	nested       []*value.Type

	// ctx ends when the job is cancelled or closed.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// cancelled follows ctx, and is cheap enough to read for every row.
	cancelled atomic.Bool

	// busy is read-locked by every callback, so that Close can wait for them.
	busy sync.RWMutex

	mu       sync.Mutex
	scans    map[int]*scan
	lastScan int
	// failure is the latest error of a callback. DuckDB ignores some of them,
	// as when it folds constants, so it counts only once DuckDB fails.
	failure error

	conn      db.Connection
	statement db.PreparedStatement
	result    db.Result
	chunk     db.DataChunk
	// running says that there is a result, and complete that all of it was fetched.
	running, complete bool
	// returned is nil unless a call into DuckDB is under way, and is closed at its end.
	returned <-chan struct{}
}

// NewJob returns a job, which must be closed.
func (d *Database) NewJob() *Job {
	j := &Job{database: d, number: lastJob.Add(1), scans: map[int]*scan{}, session: gate{make(chan struct{}, 1)}}
	j.session.open()
	j.ctx, j.cancel = context.WithCancelCause(context.Background())
	context.AfterFunc(j.ctx, func() { j.cancelled.Store(true) })
	jobs.Store(j.number, j)
	return j
}

func (j *Job) id(place int) int64 { return j.number<<placeBits | int64(place) }

func (j *Job) idSQL(place int) string {
	return "CAST(" + strconv.FormatInt(j.id(place), 10) + " AS BIGINT)"
}

// within runs a callback for the job that id belongs to, and reports whether it succeeded.
func within(id int64, callback func(j *Job, place int)) bool {
	found, ok := jobs.Load(id >> placeBits)
	if !ok {
		return false
	}
	j := found.(*Job)
	if !j.busy.TryRLock() {
		return false
	}
	defer j.busy.RUnlock()
	err := value.Try(func() { callback(j, int(id&(1<<placeBits-1))) })
	if err != nil {
		j.mu.Lock()
		j.failure = err
		j.mu.Unlock()
	}
	return err == nil
}

// during runs work, which calls into DuckDB, with the session open to the job's
// functions. If ctx ends it interrupts DuckDB, which heeds that only at some steps
// of planning; work may then be left to end by itself.
func (j *Job) during(ctx context.Context, work func() error) error {
	if ctx.Err() != nil {
		j.cancel(context.Cause(ctx))
	}
	if j.ctx.Err() != nil {
		return context.Cause(j.ctx)
	}
	j.ticket.Resume()
	defer j.ticket.Pause()
	j.session.open()
	defer j.session.close()
	var err error
	j.returned = turn.Run(func() { err = work() })
	select {
	case <-j.returned:
		j.returned = nil
		return err
	case <-ctx.Done():
	}
	j.cancel(context.Cause(ctx))
	j.interrupt(time.After(interruptPatience))
	return context.Cause(j.ctx)
}

// interrupt stops the call into DuckDB that is under way, or gives up.
func (j *Job) interrupt(giveUp <-chan time.Time) {
	// DuckDB forgets an interrupt that comes just before it starts a query.
	for {
		db.Interrupt(j.conn)
		select {
		case <-j.returned:
			j.returned = nil
			return
		case <-giveUp:
			return
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// Start waits for the job's turn, and runs sql until it has its first rows.
func (j *Job) Start(ctx context.Context, sql string) (err error) {
	j.session.close()
	if j.ticket, err = j.database.queue.Start(ctx); err != nil {
		return err
	}
	if j.conn, err = j.database.connect(); err != nil {
		return err
	}
	return j.during(ctx, func() error {
		if db.Prepare(j.conn, sql, &j.statement) == db.StateError {
			return j.explain(db.PrepareError(j.statement))
		}
		j.running = true
		if db.ExecutePreparedStreaming(j.statement, &j.result) == db.StateError {
			return j.explain(db.ResultError(&j.result))
		}
		return nil
	})
}

// Fetch points the readers at the result's next rows and counts them. It
// returns 0 at the end. The rows are valid until the next call.
func (j *Job) Fetch(ctx context.Context, columns []Reader) (rows int, err error) {
	j.release(j.chunkBytes)
	j.chunkBytes = 0
	err = j.during(ctx, func() error {
		db.DestroyDataChunk(&j.chunk)
		if j.chunk = db.FetchChunk(j.result); j.chunk.Ptr != nil {
			return nil
		}
		if message := db.ResultError(&j.result); message != "" {
			return j.explain(message)
		}
		return nil
	})
	if err != nil || j.chunk.Ptr == nil {
		j.complete = err == nil
		j.ticket.End()
		return 0, err
	}
	rows = int(db.DataChunkGetSize(j.chunk))
	if j.weightColumn > 0 {
		j.chunkBytes = sum(integers(db.DataChunkGetVector(j.chunk, db.IdxT(j.weightColumn)), rows))
	}
	return rows, value.Try(func() {
		for i := range columns {
			columns[i].attach(db.DataChunkGetVector(j.chunk, db.IdxT(i)))
		}
	})
}

// Close stops the statement. When it returns, no source or function is in use.
func (j *Job) Close() {
	if _, open := jobs.Load(j.number); !open {
		return
	}
	j.cancel(context.Canceled)
	jobs.Delete(j.number)
	j.busy.Lock()
	for place := range j.scans {
		j.endScan(place)
	}
	if j.ticket != nil {
		j.ticket.End()
	}
	if j.returned == nil {
		j.free()
		return
	}
	j.database.closing.Go(func() {
		j.interrupt(nil)
		j.free()
	})
}

// free gives back what the job has of DuckDB, once no call into it is under way.
func (j *Job) free() {
	db.DestroyDataChunk(&j.chunk)
	if j.running && !j.complete {
		db.Interrupt(j.conn)
	}
	if j.running {
		db.DestroyResult(&j.result)
	}
	db.DestroyPrepare(&j.statement)
	if j.complete {
		j.database.keep(j.conn)
	} else {
		db.Disconnect(&j.conn)
	}
	j.release(j.reserved.Load())
}
