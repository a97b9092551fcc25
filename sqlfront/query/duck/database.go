// Package duck is the embedded DuckDB: it locks it down, feeds it sources and
// Go functions, and reads its results. It is the only package here that uses
// cgo, and knows nothing of PostgreSQL's dialect.
package duck

import (
	"fmt"
	"os"
	"sync"

	db "github.com/duckdb/duckdb-go-bindings"
)

// spillFactor is how many times its memory limit DuckDB may write to disk.
const spillFactor = 8

// Database is one DuckDB, which holds no tables.
type Database struct {
	handle db.Database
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
		{"enable_external_access", fmt.Sprint(files)},
	} {
		if db.SetConfig(config, setting[0], setting[1]) == db.StateError {
			return nil, fmt.Errorf("DuckDB refuses %s = %s", setting[0], setting[1])
		}
	}
	d := &Database{files: files, functions: map[string]string{}}
	var message string
	if db.OpenExt(":memory:", &d.handle, config, &message) == db.StateError {
		return nil, fmt.Errorf("cannot start DuckDB: %s", message)
	}
	if err := d.prepare(); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func (d *Database) prepare() error {
	if db.Connect(d.handle, &d.admin) == db.StateError {
		return fmt.Errorf("cannot connect to DuckDB")
	}
	if d.files {
		return nil
	}
	if err := registerScan(d.admin); err != nil {
		return err
	}
	var result db.Result
	defer db.DestroyResult(&result)
	if db.Query(d.admin, "SET lock_configuration = true", &result) == db.StateError {
		return fmt.Errorf("cannot lock DuckDB's settings: %s", db.ResultError(&result))
	}
	return nil
}

// Close frees the database. Every job must have been closed.
func (d *Database) Close() {
	db.Disconnect(&d.admin)
	db.Close(&d.handle)
}
