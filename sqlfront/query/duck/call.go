package duck

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"

	db "github.com/duckdb/duckdb-go-bindings"

	"tocsin/sqlfront/query/value"
	"tocsin/storage/sqlerr"
)

// maxBuiltBytes bounds the latest results of all a job's calls, each of up to
// chunkRows rows. DuckDB's memory limit counts them only once they are built.
const maxBuiltBytes = 2 * value.MaxBytes

// reserveStep is how much of the budget a call takes at a time.
const reserveStep = 256 << 10

type call struct {
	args   []*value.Type
	result *value.Type
	start  value.Starter

	// built is the size of its latest results.
	built atomic.Int64

	mu   sync.Mutex
	idle []*worker
}

// worker is what one thread needs to run a call.
type worker struct {
	evaluate value.Evaluator
	readers  []Reader
	row      []value.Datum
	out      *writer
	// reserved is its part of the budget, while it works on a chunk.
	reserved int64
}

// Function makes a Go function callable, and returns a function that gives the
// SQL of a call. Arguments past len(args) are not read.
func (j *Job) Function(args []*value.Type, result *value.Type, start value.Starter) func(args ...string) string {
	j.calls = append(j.calls, &call{args: args, result: result, start: start})
	head := j.database.function(result) + "(" + j.idSQL(len(j.calls)-1)
	return func(args ...string) string { return strings.Join(append([]string{head}, args...), ", ") + ")" }
}

func (c *call) worker(j *Job) *worker {
	c.mu.Lock()
	defer c.mu.Unlock()
	if last := len(c.idle) - 1; last >= 0 {
		w := c.idle[last]
		c.idle = c.idle[:last]
		return w
	}
	w := &worker{row: make([]value.Datum, len(c.args)), out: newWriter(c.result)}
	w.evaluate = c.start(j.ctx, func(bytes int) { w.reserve(j, bytes) })
	for _, t := range c.args {
		w.readers = append(w.readers, Reader{Type: t})
	}
	return w
}

// reserve makes room for the results so far and one of that size, and for the
// copies that are made of them as their buffer grows.
func (w *worker) reserve(j *Job, bytes int) {
	if more := 2*int64(w.out.size()+bytes) - w.reserved; more > reserveStep {
		j.reserve(more)
		w.reserved += more
	}
}

func (c *call) run(j *Job, chunk db.DataChunk, out db.Vector) {
	w := c.worker(j)
	c.evaluate(j, w, chunk)
	w.out.flush(out)
	reserved := w.reserved
	j.release(reserved)
	w.reserved = 0
	if reserved < smallShare { // large buffers are not kept
		c.mu.Lock()
		c.idle = append(c.idle, w)
		c.mu.Unlock()
	}
}

// evaluate collects a chunk's results in w.out. After an error, what it has reserved stays the job's.
func (c *call) evaluate(j *Job, w *worker, chunk db.DataChunk) {
	for i := range w.readers {
		w.readers[i].checked, w.readers[i].parts = false, nil // calls that share a function may differ in a NULL
		w.readers[i].attach(db.DataChunkGetVector(chunk, db.IdxT(i+1)))
	}
	var result value.Datum
	room := maxBuiltBytes - int(j.built.Load()-c.built.Load())
	for row := range int(db.DataChunkGetSize(chunk)) {
		if j.cancelled.Load() {
			value.Check(context.Cause(j.ctx))
		}
		for i := range w.readers {
			w.readers[i].Read(row, &w.row[i])
		}
		w.evaluate(w.row, &result)
		value.CheckBytes(len(result.Bytes))
		w.out.add(&result)
		if result.Bytes == nil && result.Items == nil {
			continue
		}
		if w.out.size() > room {
			panic(sqlerr.New(sqlerr.ProgramLimitExceeded, "the query builds too many large values at once").
				WithHint("The results of its functions for %d rows may take at most %d MiB.", chunkRows, maxBuiltBytes>>20))
		}
		w.reserve(j, 0)
	}
	size := int64(w.out.size())
	j.built.Add(size - c.built.Swap(size))
}
