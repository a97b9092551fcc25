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

// Evaluator computes one row's result, which need only last until its next
// call. It belongs to one goroutine, and may raise errors.
type Evaluator = func(args []value.Datum, result *value.Datum)

type call struct {
	args   []*value.Type
	result *value.Type
	start  func(context.Context) Evaluator

	// built is the size of its latest results.
	built atomic.Int64

	mu   sync.Mutex
	idle []*worker
}

// worker is what one thread needs to run a call.
type worker struct {
	evaluate Evaluator
	readers  []Reader
	row      []value.Datum
	out      *writer
}

// Function makes a Go function callable, and returns a function that gives the
// SQL of a call. start is called once for each thread, with a context that
// ends when the job does. Arguments past len(args) are not read.
func (j *Job) Function(args []*value.Type, result *value.Type, start func(context.Context) Evaluator) func(args ...string) string {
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
	w := &worker{evaluate: c.start(j.ctx), row: make([]value.Datum, len(c.args)), out: newWriter(c.result)}
	for _, t := range c.args {
		w.readers = append(w.readers, Reader{Type: t})
	}
	return w
}

func (c *call) run(j *Job, chunk db.DataChunk, out db.Vector) {
	w := c.worker(j)
	for i := range w.readers {
		w.readers[i].checked, w.readers[i].parts = false, nil // calls that share a function may differ in a NULL
		w.readers[i].attach(db.DataChunkGetVector(chunk, db.IdxT(i+1)))
	}
	var result value.Datum
	room := min(maxBuiltBytes-int(j.built.Load()-c.built.Load()), 4*maxBuiltBytes/max(j.Copies, 1))
	for row := range int(db.DataChunkGetSize(chunk)) {
		if j.cancelled.Load() {
			value.Check(context.Cause(j.ctx))
		}
		for i := range w.readers {
			w.readers[i].Read(row, &w.row[i])
		}
		w.evaluate(w.row, &result)
		value.CheckBytes(len(result.Bytes))
		if w.out.add(&result); (result.Bytes != nil || result.Items != nil) && w.out.size() > room {
			panic(sqlerr.New(sqlerr.ProgramLimitExceeded, "the query builds too many large values at once").
				WithHint("The results of its functions for %d rows may take at most %d MiB, and less in a wide result.", chunkRows, maxBuiltBytes>>20))
		}
	}
	size := int64(w.out.size())
	j.built.Add(size - c.built.Swap(size))
	if w.out.flush(out); size < maxBuiltBytes/64 { // large buffers are not kept
		c.mu.Lock()
		c.idle = append(c.idle, w)
		c.mu.Unlock()
	}
}
