package duck

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	db "github.com/duckdb/duckdb-go-bindings"

	"tocsin/sqlfront/query/value"
)

// An id is a job's number and, in the low bits, a place in one of its lists.
const placeBits = 24

var (
	jobs    sync.Map // by number
	lastJob atomic.Int64
)

// Job is one statement: first the sources and functions that its SQL refers
// to, then its result. One goroutine at a time calls its methods.
type Job struct {
	// Copies is how many of the result's columns could hold the same large value.
	// DuckDB copies each, outside its memory limit. Set it before Start.
	Copies int

	database *Database
	number   int64
	tables   []*table
	calls    []*call
	// built sums the calls' built.
	built atomic.Int64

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
	running   bool
	chunk     db.DataChunk
}

// NewJob returns a job, which must be closed.
func (d *Database) NewJob() *Job {
	j := &Job{database: d, number: lastJob.Add(1), scans: map[int]*scan{}}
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

// interruptible runs a call into DuckDB, and interrupts it if ctx ends.
func (j *Job) interruptible(ctx context.Context, work func() error) error {
	if ctx.Err() != nil {
		j.cancel(context.Cause(ctx))
	}
	if j.ctx.Err() != nil {
		return context.Cause(j.ctx)
	}
	returned, stopped := make(chan struct{}), make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(stopped)
		j.cancel(context.Cause(ctx))
		// DuckDB forgets an interrupt that comes just before it starts a query.
		for {
			db.Interrupt(j.conn)
			select {
			case <-returned:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	err := work()
	if !stop() {
		close(returned)
		<-stopped
		return context.Cause(j.ctx)
	}
	return err
}

// Start runs sql until it has its first rows or, unless stream is set, all of them.
func (j *Job) Start(ctx context.Context, sql string, stream bool) error {
	if db.Connect(j.database.handle, &j.conn) == db.StateError {
		return errors.New("cannot connect to DuckDB")
	}
	return j.interruptible(ctx, func() error {
		if db.Prepare(j.conn, sql, &j.statement) == db.StateError {
			return j.explain(db.PrepareError(j.statement))
		}
		execute := db.ExecutePrepared
		if stream {
			execute = db.ExecutePreparedStreaming
		}
		j.running = true
		if execute(j.statement, &j.result) == db.StateError {
			return j.explain(db.ResultError(&j.result))
		}
		return nil
	})
}

// Fetch points the readers at the result's next rows and counts them. It
// returns 0 at the end. The rows are valid until the next call.
func (j *Job) Fetch(ctx context.Context, columns []Reader) (rows int, err error) {
	err = j.interruptible(ctx, func() error {
		db.DestroyDataChunk(&j.chunk)
		if j.chunk = db.FetchChunk(j.result); j.chunk.Ptr == nil {
			if message := db.ResultError(&j.result); message != "" {
				return j.explain(message)
			}
			return nil
		}
		rows = int(db.DataChunkGetSize(j.chunk))
		return value.Try(func() {
			for i := range columns {
				columns[i].attach(db.DataChunkGetVector(j.chunk, db.IdxT(i)))
			}
		})
	})
	return rows, err
}

// Close stops the statement. When it returns, no source or function is in use.
func (j *Job) Close() {
	if _, open := jobs.Load(j.number); !open {
		return
	}
	j.cancel(context.Canceled)
	db.DestroyDataChunk(&j.chunk)
	if j.running {
		db.Interrupt(j.conn)
		db.DestroyResult(&j.result)
	}
	db.DestroyPrepare(&j.statement)
	db.Disconnect(&j.conn)
	jobs.Delete(j.number)
	j.busy.Lock()
	for place := range j.scans {
		j.endScan(place)
	}
}
