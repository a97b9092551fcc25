package duck

import (
	"strconv"
	"strings"
	"sync/atomic"
	"unsafe"

	db "github.com/duckdb/duckdb-go-bindings"

	"tocsin/sqlfront/query/value"
	"tocsin/storage/sqlerr"
)

// DuckDB's memory limit counts neither what Go functions build nor the rows
// of a result, which it copies a chunk at a time. Those count against a budget.

const (
	// resultBuffer is how far DuckDB may work ahead of a client.
	resultBuffer = "512KiB"
	// smallShare is what a job may hold however much the others do.
	smallShare = 2 << 20
	// narrowResult is the most columns of fixed size that stay within smallShare.
	narrowResult = 32
	cellBytes    = 16
)

// budget is the memory that all jobs may hold outside DuckDB's limit.
type budget struct {
	limit int64
	used  atomic.Int64
}

// reserve counts bytes against the budget, or raises an error.
func (j *Job) reserve(bytes int64) {
	b := &j.database.budget
	own, all := j.reserved.Add(bytes), b.used.Add(bytes)
	if own > smallShare && all > b.limit {
		j.release(bytes)
		panic(sqlerr.New(sqlerr.OutOfMemory, outOfMemory).WithDetail("%s", tooLarge).WithHint(moreMemory))
	}
}

func (j *Job) release(bytes int64) {
	j.reserved.Add(-bytes)
	j.database.budget.used.Add(-bytes)
}

// Weighed returns SQL for the rows of a query, whose columns are c0, c1 and so
// on and have the given types. They count against the budget from before
// DuckDB copies them until they have been fetched.
func (j *Job) Weighed(sql string, types []*value.Type) string {
	sizes, args := []string{"CAST(" + strconv.Itoa(cellBytes*len(types)) + " AS BIGINT)"}, []string{j.idSQL(0), ""}
	for i, t := range types {
		switch c := "c" + strconv.Itoa(i); t.Rep {
		case value.RepText, value.RepNumber:
			sizes = append(sizes, "coalesce(strlen("+c+"), 0)")
		case value.RepBlob:
			sizes = append(sizes, "coalesce(octet_length("+c+"), 0)")
		case value.RepList, value.RepStruct:
			args, j.nested = append(args, c), append(j.nested, t)
		}
	}
	if len(sizes) == 1 && len(j.nested) == 0 && len(types) <= narrowResult {
		return sql
	}
	j.weightColumn, args[1] = len(types), sumSQL(sizes)
	return "SELECT *, " + weighFunction + "(" + strings.Join(args, ", ") + ") FROM (" + sql + ")"
}

// sumSQL adds by halves, since DuckDB limits the depth of an expression.
func sumSQL(terms []string) string {
	if len(terms) == 1 {
		return terms[0]
	}
	return "(" + sumSQL(terms[:len(terms)/2]) + " + " + sumSQL(terms[len(terms)/2:]) + ")"
}

// weigh reserves room for a chunk of the result, and writes the size of each row to out.
func (j *Job) weigh(chunk db.DataChunk, out db.Vector) {
	rows := int(db.DataChunkGetSize(chunk))
	sizes := integers(out, rows)
	copy(sizes, integers(db.DataChunkGetVector(chunk, 1), rows))
	for i, t := range j.nested {
		r := Reader{Type: t}
		r.attach(db.DataChunkGetVector(chunk, db.IdxT(i+2)))
		for row, total := 0, int64(0); row < rows && total <= j.database.budget.limit; row++ {
			size := r.size(row)
			sizes[row], total = sizes[row]+size, total+size
		}
	}
	j.reserve(sum(sizes))
}

func integers(v db.Vector, n int) []int64 { return unsafe.Slice((*int64)(db.VectorGetData(v)), n) }

func sum(xs []int64) (total int64) {
	for _, x := range xs {
		total += x
	}
	return total
}

// size is about the memory that a copy of value i takes.
func (r *Reader) size(i int) int64 {
	n := int64(cellBytes)
	if r.isNull(i) {
		return n
	}
	switch r.Type.Rep {
	case value.RepText, value.RepNumber, value.RepBlob:
		n += int64(at[text](r.data, i).length)
	case value.RepList:
		entry := at[listEntry](r.data, i)
		for k := range entry.length {
			n += r.parts[0].size(int(entry.offset + k))
		}
	case value.RepStruct:
		for k := range r.parts {
			n += r.parts[k].size(i)
		}
	}
	return n
}
