package load

import (
	"context"
	"errors"
	"strings"
	"unsafe"

	db "github.com/duckdb/duckdb-go-bindings"

	"tocsin/storage/column"
)

// duck is an embedded DuckDB, used only for its readers.
type duck struct {
	database db.Database
	conn     db.Connection
}

func openDuck(dir string) (*duck, error) {
	d := &duck{}
	if db.Open("", &d.database) == db.StateError || db.Connect(d.database, &d.conn) == db.StateError {
		return nil, errors.New("cannot start DuckDB")
	}
	for _, setting := range []string{
		"autoinstall_known_extensions = false", "autoload_known_extensions = false", "memory_limit = '1GB'", "threads = 2",
		"enable_external_file_cache = false", "TimeZone = 'UTC'", "temp_directory = " + column.QuoteLiteral(dir+"/spill"),
	} {
		if err := d.each(context.Background(), "SET "+setting, nil); err != nil {
			d.close()
			return nil, err
		}
	}
	return d, nil
}

func (d *duck) close() {
	db.Disconnect(&d.conn)
	db.Close(&d.database)
}

// duckString is DuckDB's layout of a string. One of up to 12 bytes is held in
// place, from the prefix on.
type duckString struct {
	length uint32
	prefix [4]byte
	data   *byte
}

// each streams the rows of a query whose columns are all VARCHAR. A row and
// its texts are valid only during the call.
func (d *duck) each(ctx context.Context, sql string, visit func([]cell) error) error {
	var statement db.PreparedStatement
	defer db.DestroyPrepare(&statement)
	if db.Prepare(d.conn, sql, &statement) == db.StateError {
		return duckError(db.PrepareError(statement))
	}
	var result db.Result
	defer db.DestroyResult(&result)
	if db.ExecutePreparedStreaming(statement, &result) == db.StateError {
		return duckError(db.ResultError(&result))
	}
	for visit != nil && ctx.Err() == nil {
		chunk := db.FetchChunk(result)
		if chunk.Ptr == nil {
			return duckError(db.ResultError(&result))
		}
		err := visitChunk(chunk, visit)
		if db.DestroyDataChunk(&chunk); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func visitChunk(chunk db.DataChunk, visit func([]cell) error) error {
	rows, width := int(db.DataChunkGetSize(chunk)), int(db.DataChunkGetColumnCount(chunk))
	data, valid := make([]unsafe.Pointer, width), make([][]uint64, width)
	for c := range width {
		vector := db.DataChunkGetVector(chunk, db.IdxT(c))
		data[c] = db.VectorGetData(vector)
		if mask := db.VectorGetValidity(vector); mask != nil {
			valid[c] = unsafe.Slice((*uint64)(mask), (rows+63)/64)
		}
	}
	row := make([]cell, width)
	for i := range rows {
		for c := range row {
			if valid[c] != nil && valid[c][i/64]>>(i%64)&1 == 0 {
				row[c] = cell{shape: absent}
				continue
			}
			s := &unsafe.Slice((*duckString)(data[c]), rows)[i]
			if s.length <= 12 {
				row[c] = cell{text: unsafe.String(&s.prefix[0], s.length)}
			} else {
				row[c] = cell{text: unsafe.String(s.data, s.length)}
			}
		}
		if err := visit(row); err != nil {
			return err
		}
	}
	return nil
}

// errLineEnds is what DuckDB's strict reader makes of mixed line ends.
var errLineEnds = errors.New("the file has stray carriage returns, or is not CSV")

// duckError keeps the facts of a message, and drops its advice on DuckDB's options.
func duckError(message string) error {
	if message == "" {
		return nil
	}
	if strings.Contains(message, "state machine reached an invalid state") {
		return errLineEnds
	}
	for _, advice := range []string{"\nPossible ", "\n\n", " Try auto-detecting"} {
		message, _, _ = strings.Cut(message, advice)
	}
	message = strings.ToValidUTF8(strings.TrimSpace(strings.TrimPrefix(message, "Invalid Input Error: ")), "\uFFFD")
	if strings.Contains(message, "Invalid unicode") {
		message += "\nName its encoding, such as --encoding windows-1252"
	}
	return errors.New(message)
}
