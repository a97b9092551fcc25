// Package connect runs sources, which bring a broker's messages in as rows,
// and sinks, which deliver a stream's rows to brokers and pagers. It knows
// nothing of SQL statements. No credential leaves it in a definition or an error.
package connect

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tocsin/engine"
	"tocsin/engine/catalog"
	"tocsin/engine/jobs"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// A connector reads a job's options, without any I/O, and returns its work.
// What is wrong with them it leaves in the definition.
type connector func(*definition) func(context.Context, *job) error

// Sources returns the runner of CREATE SOURCE.
func Sources(db *engine.DB) jobs.Runner {
	return runner{db, "CREATE SOURCE %s INTO %s FROM %s", map[string]connector{"kafka": newKafkaSource, "mqtt": newMQTTSource}}
}

// Sinks returns the runner of CREATE SINK.
func Sinks(db *engine.DB) jobs.Runner {
	return runner{db, "CREATE SINK %s ON %s TO %s", map[string]connector{
		"webhook": newWebhook, "alertmanager": newAlertmanager, "kafka": newKafkaSink, "mqtt": newMQTTSink,
	}}
}

type runner struct {
	db         *engine.DB
	statement  string
	connectors map[string]connector
}

// job is a source or sink at work.
type job struct {
	db      *engine.DB
	run     *jobs.Run
	secrets secrets
}

// report shows an error in tocsin.jobs and the log. nil says that all is well again.
func (j *job) report(err error) { j.run.Report(j.secrets.scrub(err)) }

// dropped reports whether the job has been dropped, rather than stopped.
func (j *job) dropped() bool {
	now := j.db.Catalog().Jobs[j.run.Job.Name]
	return now == nil || now.ID != j.run.Job.ID
}

func (r runner) read(j *catalog.Job) (*definition, func(context.Context, *job) error, error) {
	connect := r.connectors[j.Connector]
	if connect == nil {
		names := slices.Sorted(maps.Keys(r.connectors))
		return nil, nil, sqlerr.New(sqlerr.FeatureNotSupported, "there is no %s for %q", j.Kind, j.Connector).
			Suggest(j.Connector, names, "There are: "+strings.ToUpper(strings.Join(names, ", "))+".")
	}
	d := &definition{job: j, catalog: r.db.Catalog(), shown: map[string]string{}}
	d.table = d.catalog.Tables[j.Stream]
	switch {
	case d.table == nil:
		return nil, nil, sqlerr.New(sqlerr.UndefinedTable, "table %q does not exist", j.Stream).
			Suggest(j.Stream, slices.Sorted(maps.Keys(d.catalog.Tables)), "Create the table first.")
	case j.Kind == catalog.Source && d.table.Kind == catalog.Primary:
		return nil, nil, sqlerr.New(sqlerr.WrongObjectType, "a source cannot write to %q, which refuses duplicate keys", j.Stream).
			WithHint("Use a stream, or a KEYED table, where a row replaces the one before.")
	}
	work := connect(d)
	return d, work, d.check()
}

// Check implements jobs.Runner.
func (r runner) Check(j *catalog.Job) error {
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
	j.Shown = fmt.Sprintf(r.statement, column.QuoteName(j.Name), column.QuoteName(j.Stream), strings.ToUpper(j.Connector)) +
		" WITH (" + strings.Join(options, ", ") + ")"
	return nil
}

// Run implements jobs.Runner.
func (r runner) Run(ctx context.Context, run *jobs.Run) error {
	d, work, err := r.read(run.Job)
	if err != nil {
		return err
	}
	return d.secrets.scrub(work(ctx, &job{r.db, run, d.secrets}))
}
