// Package duck is the embedded DuckDB: it locks it down, feeds it sources and
// Go functions, and reads its results. It is the only package here that uses
// cgo, and knows nothing of PostgreSQL's dialect.
package duck

import (
	"fmt"
	"os"
	"runtime"
	"sync"

	db "github.com/duckdb/duckdb-go-bindings"

	"tocsin/sqlfront/query/turn"
)

// spillFactor is how many times its memory limit DuckDB may write to disk.
const spillFactor = 8

// idleConnections is how many connections are kept for the next jobs.
const idleConnections = 16

// Database is one DuckDB, which holds no tables.
type Database struct {
	handle db.Database
	queue  *turn.Queue
	budget budget
	idle   chan db.Connection
	// closing counts the closed jobs that DuckDB is still planning.
	closing sync.WaitGroup
	// files is set in that of a command, which reads and writes the user's files.
	files bool

	mu sync.Mutex
	// admin registers functions, and functions names them by result type.
	admin     db.Connection
	functions map[string]string
}

// Open starts a DuckDB that can reach no file but those that it spills to in
// tempDir, and whose settings cannot be changed. It empties tempDir.
func Open(tempDir string, memory int64) (*Database, error) {
	return open(tempDir, memory, false)
}

func open(tempDir string, memory int64, files bool) (*Database, error) {
	if err := os.RemoveAll(tempDir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(tempDir, 0o700); err != nil {
		return nil, err
	}
	var config db.Config
	if db.CreateConfig(&config) == db.StateError {
		return nil, fmt.Errorf("cannot configure DuckDB")
	}
	defer db.DestroyConfig(&config)
	for _, setting := range [][2]string{
		{"memory_limit", fmt.Sprintf("%dB", memory)},
		{"temp_directory", tempDir},
		{"max_temp_directory_size", fmt.Sprintf("%dB", spillFactor*memory)},
		{"autoinstall_known_extensions", "false"},
		{"autoload_known_extensions", "false"},
		{"allow_community_extensions", "false"},
		{"allow_persistent_secrets", "false"},
		// With no tables there is no state for an internal error to damage, so
		// it need end only its own statement.
		{"disable_database_invalidation", "true"},
		// This one fails on ROLLUP and CUBE in a correlated subquery.
		{"disabled_optimizers", "grouping_sets"},
		{"allowed_configs", "['streaming_buffer_size', 'max_streaming_buffer_size']"},
		{"enable_external_access", fmt.Sprint(files)},
	} {
		if db.SetConfig(config, setting[0], setting[1]) == db.StateError {
			return nil, fmt.Errorf("DuckDB refuses %s = %s", setting[0], setting[1])
		}
	}
	d := &Database{files: files, functions: map[string]string{}, queue: turn.NewQueue(runtime.GOMAXPROCS(0)), idle: make(chan db.Connection, idleConnections)}
	d.budget.limit = 2 * memory
	var err error
	// DuckDB's own threads take their priority from the one that starts them.
	turn.RunLow(func() { err = d.start(config) })
	if err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func (d *Database) start(config db.Config) error {
	var message string
	if db.OpenExt(":memory:", &d.handle, config, &message) == db.StateError {
		return fmt.Errorf("cannot start DuckDB: %s", message)
	}
	if db.Connect(d.handle, &d.admin) == db.StateError {
		return fmt.Errorf("cannot connect to DuckDB")
	}
	if d.files {
		return nil
	}
	if err := d.registerWeigh(); err != nil {
		return err
	}
	if err := registerScan(d.admin); err != nil {
		return err
	}
	return set(d.admin, "lock_configuration = true")
}

func set(conn db.Connection, assignment string) error {
	var result db.Result
	defer db.DestroyResult(&result)
	if db.Query(conn, "SET "+assignment, &result) == db.StateError {
		return meaning(db.ResultError(&result))
	}
	return nil
}

// connect returns a connection, which must be disconnected or kept even if there is an error.
func (d *Database) connect() (conn db.Connection, err error) {
	select {
	case conn = <-d.idle:
		return conn, nil
	default:
	}
	if db.Connect(d.handle, &conn) == db.StateError {
		return conn, fmt.Errorf("cannot connect to DuckDB")
	}
	if d.files {
		return conn, nil
	}
	return conn, set(conn, "streaming_buffer_size = '"+resultBuffer+"'")
}

// keep takes back a connection whose query has ended.
func (d *Database) keep(conn db.Connection) {
	select {
	case d.idle <- conn:
	default:
		db.Disconnect(&conn)
	}
}

// Close frees the database. Every job must have been closed.
func (d *Database) Close() {
	d.closing.Wait()
	for len(d.idle) > 0 {
		db.Disconnect(new(<-d.idle))
	}
	db.Disconnect(&d.admin)
	db.Close(&d.handle)
}
