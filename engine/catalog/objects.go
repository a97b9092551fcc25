package catalog

import (
	"slices"
	"strings"

	"tocsin/engine/spec"
	"tocsin/storage"
	"tocsin/storage/column"
)

// View is a named query.
type View struct {
	ID      uint32        `json:"id"`
	Name    string        `json:"name"`
	Query   string        `json:"query"`
	Columns column.Schema `json:"columns"`
	// Uses names the tables, views and engines that the query reads.
	Uses     []string `json:"uses,omitempty"`
	Comments Comments `json:"comments,omitempty"`
}

// Engine is an engine's definition, with what its names stood for.
type Engine struct {
	ID         uint32           `json:"id"`
	Definition *spec.Definition `json:"definition"`
	// Source, Output and Expected are tables' ids. The last two may be 0.
	Source   uint32 `json:"source"`
	Output   uint32 `json:"output,omitempty"`
	Expected uint32 `json:"expected,omitempty"`
	// Lookups has the table of each of the definition's.
	Lookups []uint32 `json:"lookups,omitempty"`
	// OwnOutput is set if the output was there before the engine and those it has replaced.
	OwnOutput bool `json:"own_output,omitempty"`
	// Width is the number of columns that the source had.
	Width int `json:"width"`
	// Failure, if not empty, says why the engine has stopped for good.
	Failure string `json:"failure,omitempty"`
}

// Name is the engine's name.
func (e *Engine) Name() string { return e.Definition.Name.Value }

// Watches reports whether changes to a table with a primary key are events of the engine.
func (e *Engine) Watches(table storage.ID) bool {
	return e.Expected == table || slices.Contains(e.Lookups, table)
}

// DroppedEngine is how far an engine had got when it was dropped or replaced,
// if it or an earlier one of its name has left snapshot files.
type DroppedEngine struct {
	ID     uint32     `json:"id"`
	Name   string     `json:"name"`
	Source uint32     `json:"source"`
	Offset int64      `json:"offset"`
	Clock  spec.Clock `json:"clock"`
}

// JobKind names a kind of job as tocsin.jobs shows it.
type JobKind string

// The kinds of job.
const (
	Handler JobKind = "handler"
	Source  JobKind = "source"
	Sink    JobKind = "sink"
)

// Job is work that goes on by itself, with a position that commits with its writes.
type Job struct {
	ID   uint32  `json:"id"`
	Name string  `json:"name"`
	Kind JobKind `json:"kind"`
	// Stream is what a handler or sink reads, or a source writes. A sink that serves routes has none.
	Stream    string            `json:"stream"`
	Connector string            `json:"connector,omitempty"`
	Options   map[string]string `json:"options,omitempty"`
	Body      string            `json:"body,omitempty"`
	// Rows and Columns are a source's clauses of those names, and Where a source's or a sink's.
	Rows    spec.Text     `json:"rows,omitzero"`
	Columns []spec.Mapped `json:"columns,omitempty"`
	Where   spec.Text     `json:"where,omitzero"`
	// Shown is the definition in tocsin.jobs. It holds no credentials.
	Shown string `json:"shown"`
	// Uses names the other relations that the job reads or writes.
	Uses []string `json:"uses,omitempty"`
}

// respellZone renames an offset in the time_zone of a handler of the first release, where it
// counted west of Greenwich, so that the definition shown gives the same zone again.
func (j *Job) respellZone() {
	spell := func(name string) string { return spec.OptionTimeZone + " = " + column.QuoteLiteral(name) }
	if name, given := j.Options[spec.OptionTimeZone]; given {
		j.Options[spec.OptionTimeZone] = column.OptionName(name)
		j.Shown = strings.Replace(j.Shown, spell(name), spell(column.OptionName(name)), 1)
	}
}

// Role is what a user may do. Everyone may read, and an admin may do all.
type Role string

// The roles.
const (
	ReaderRole   Role = "reader"
	WriterRole   Role = "writer"
	OperatorRole Role = "operator"
	AdminRole    Role = "admin"
)

// User is someone who may log in.
type User struct {
	ID   uint32 `json:"id"`
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Verifier is in PostgreSQL's SCRAM-SHA-256 form, or empty for no password.
	Verifier string  `json:"verifier,omitempty"`
	Tokens   []Token `json:"tokens,omitempty"`
}
