// Package connector holds what sources and sinks share: a job's options and
// credentials, and the way to a broker. It knows nothing of rows or of SQL
// statements. No credential leaves it in a definition or an error.
package connector

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"time"

	"tocsin/engine"
	"tocsin/engine/catalog"
	"tocsin/engine/jobs"
	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Work runs a job until ctx ends or something fails.
type Work func(ctx context.Context, j *Job) error

// A Protocol reads a job's options, without any I/O, and returns its work.
// What is wrong with them it leaves in the definition.
type Protocol func(*Definition) Work

// Runner is a jobs.Runner for one kind of job.
type Runner struct {
	DB        *engine.DB
	Protocols map[string]Protocol
}

// notifications stands in for the stream of a sink that serves routes: its options may name these columns.
var notifications = &catalog.Table{Name: "notifications", Columns: column.SchemaOf("route event", column.Text)}

// Job is a source or sink at work.
type Job struct {
	DB      *engine.DB
	Run     *jobs.Run
	secrets secrets
}

// Report shows an error in tocsin.jobs and the log. nil says that all is well again.
func (j *Job) Report(err error) { j.Run.Report(j.secrets.scrub(err)) }

// Scrub returns an error as one short line, without the job's credentials.
func (j *Job) Scrub(err error) error { return j.secrets.scrub(err) }

// Dropped reports whether the job has been dropped, rather than stopped.
func (j *Job) Dropped() bool {
	now := j.DB.Catalog().Jobs[j.Run.Job.Name]
	return now == nil || now.ID != j.Run.Job.ID
}

// Warn shows an error that the job carries on from.
func (j *Job) Warn(err error) { j.Run.Warn(j.secrets.scrub(err)) }

func (r Runner) read(j *catalog.Job) (*Definition, Work, error) {
	connect := r.Protocols[j.Connector]
	if connect == nil {
		names := slices.Sorted(maps.Keys(r.Protocols))
		return nil, nil, sqlerr.New(sqlerr.FeatureNotSupported, "there is no %s for %q", j.Kind, j.Connector).
			Suggest(j.Connector, names, "There are: "+strings.ToUpper(strings.Join(names, ", "))+".")
	}
	d, err := r.Define(j)
	if err != nil {
		return nil, nil, err
	}
	work := connect(d)
	return d, work, d.check()
}

// Define returns a job's definition, of which no option has been read yet.
func (r Runner) Define(j *catalog.Job) (*Definition, error) {
	d := &Definition{DB: r.DB, Job: j, Catalog: r.DB.Catalog(), shown: map[string]string{}}
	d.Table = d.Catalog.Readable(j.Stream)
	switch {
	case j.Stream == "":
		d.Table = notifications
	case d.Table == nil:
		return nil, sqlerr.New(sqlerr.UndefinedTable, "table %q does not exist", j.Stream).
			Suggest(j.Stream, slices.Sorted(maps.Keys(d.Catalog.Tables)), "Create the table first.")
	case j.Kind == catalog.Source && d.Table.Kind == catalog.Primary:
		return nil, sqlerr.New(sqlerr.WrongObjectType, "a source cannot write to %q, which refuses duplicate keys", j.Stream).
			WithHint("Use a stream, or a KEYED table, where a row replaces the one before.")
	}
	return d, nil
}

// Check implements jobs.Runner.
func (r Runner) Check(j *catalog.Job) error {
	// The body is a name that no other job has, on any server. It is as long as every MQTT broker takes.
	j.Body = "tocsin" + rand.Text()[:17]
	d, _, err := r.read(j)
	if err != nil {
		return err
	}
	var options []string
	for _, name := range d.known {
		if value, given := d.shown[name]; given {
			options = append(options, name+" = "+column.QuoteLiteral(value))
		}
	}
	j.Shown = head(j) + clauses(j)
	if options != nil {
		j.Shown += " WITH (" + strings.Join(options, ", ") + ")"
	}
	return nil
}

// clauses spells a job's ROWS, COLUMNS and WHERE.
func clauses(j *catalog.Job) (text string) {
	if j.Rows.Given() {
		text += " ROWS " + column.QuoteLiteral(j.Rows.Value)
	}
	var entries []string
	for _, m := range j.Columns {
		from := "NAME"
		if !m.IsName() {
			from = column.QuoteLiteral(m.Path.Value)
		}
		entries = append(entries, column.QuoteName(m.Column.Value)+" = "+from)
	}
	if entries != nil {
		text += " COLUMNS (" + strings.Join(entries, ", ") + ")"
	}
	if j.Where.Given() {
		text += " WHERE " + j.Where.Value
	}
	return text
}

// head spells the start of a definition.
func head(j *catalog.Job) string {
	name, protocol := column.QuoteName(j.Name), strings.ToUpper(j.Connector)
	switch {
	case j.Kind == catalog.Source:
		return "CREATE SOURCE " + name + " INTO " + column.QuoteName(j.Stream) + " FROM " + protocol
	case j.Stream == "":
		return "CREATE SINK " + name + " TO " + protocol
	}
	return "CREATE SINK " + name + " ON " + spec.QuoteStream(j.Stream) + " TO " + protocol
}

// Continue implements jobs.Continuer. A replacement keeps the name by which brokers and receivers know the job.
func (r Runner) Continue(j, old *catalog.Job) bool {
	j.Body = old.Body
	return true
}

// Run implements jobs.Runner.
func (r Runner) Run(ctx context.Context, run *jobs.Run) error {
	d, work, err := r.read(run.Job)
	if err != nil {
		return err
	}
	return d.secrets.scrub(work(ctx, &Job{r.DB, run, d.secrets}))
}

// Sleep waits for d, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
