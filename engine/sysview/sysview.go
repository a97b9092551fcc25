package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"tocsin/storage/column"
	"tocsin/storage/pack"
	"tocsin/storage/sqlerr"
)

// SystemViews has the columns of the views in the schema tocsin.
var SystemViews = map[string]column.Schema{
	"engines": columnsOf("name kind source output status definition origin", column.Text,
		"keys rows_in rows_late rows_ahead rows_skipped rows_out next_offset checkpoint_offset memory_bytes", column.Int8,
		"last_error", column.Text),
	"keys": columnsOf("engine", column.Text, "key", column.JSONB, "newest", column.Text, "idle", column.Interval,
		"rows_late rows_ahead", column.Int8),
	"active_alerts": columnsOf("engine", column.Text, "key", column.JSONB, "type", column.Int4, "metric state since", column.Text),
	"tables":        columnsOf("name kind", column.Text, "rows first_offset next_offset bytes", column.Int8, "retention", column.Text),
	"jobs":          columnsOf("name kind status definition", column.Text, "lag errors", column.Int8, "last_error", column.Text),
	"rejected":      columnsOf("time", column.TimestampTZ, "source payload reason", column.Text),
	"cluster":       columnsOf("node address role", column.Text, "applied_index", column.Int8),
}

// columnsOf takes names, separated by spaces, and then their kind, any number of times.
func columnsOf(groups ...any) (s column.Schema) {
	for group := range slices.Chunk(groups, 2) {
		for name := range strings.FieldsSeq(group[0].(string)) {
			s = append(s, column.Column{Name: name, Type: column.Of(group[1].(column.Kind))})
		}
	}
	return s
}

// appendRow adds a row of strings and int64s. Anything else, and the empty string, is NULL.
func appendRow(rows *column.Batch, values ...any) {
	for place, v := range rows.Columns {
		var value any
		if place < len(values) {
			value = values[place]
		}
		if n, ok := value.(int64); ok {
			v.AppendInt(n)
		} else if s, _ := value.(string); s != "" {
			v.AppendString(s)
		} else {
			v.AppendNull()
		}
	}
}

// ReadSystemView visits the rows of tocsin.<name> as they are now. They have the
// columns in SystemViews, and are valid during the visit.
func (db *DB) ReadSystemView(ctx context.Context, name string, visit func(*column.Batch) error) error {
	tx := db.Begin()
	defer tx.Rollback()
	reader, err := tx.Read()
	if err != nil {
		return err
	}
	defer reader.Close()
	view, err := reader.SystemView(name)
	if err != nil {
		return err
	}
	scan, err := view.Scan(ctx, column.Everything(len(view.Schema())))
	if err != nil {
		return err
	}
	defer scan.Close()
	for {
		rows, err := scan.Next()
		if rows == nil {
			return err
		}
		if err := visit(rows); err != nil {
			return err
		}
	}
}

// SystemView returns tocsin.<name>.
func (r *Reader) SystemView(name string) (column.Source, error) {
	var fill func(context.Context, *column.Batch) error
	switch name {
	case "engines":
		fill = r.db.describeEngines
	case "tables":
		fill = r.describeTables
	case "jobs":
		fill = r.describeJobs
	case "cluster":
		fill = r.db.describeCluster
	case "keys", "active_alerts":
		return &keySource{r.db, SystemViews[name], name == "active_alerts"}, nil
	case "rejected":
		return rejectedSource{r}, nil
	default:
		return nil, sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", "tocsin."+name).
			Suggest(name, slices.Sorted(maps.Keys(SystemViews)), "")
	}
	return &liveSource{SystemViews[name], func(ctx context.Context, s column.Schema) ([]*column.Batch, error) {
		rows := column.NewBatch(s)
		return []*column.Batch{rows}, fill(ctx, rows)
	}}, nil
}

func (db *DB) describeEngines(ctx context.Context, rows *column.Batch) error {
	describe := func(catalog *Catalog, f *flow) {
		for _, e := range byName(catalog.Engines) {
			def := e.Definition
			row := []any{e.Name(), string(def.Kind), def.Source.Value, def.Output.Value, "standby", def.SQL()}
			if in := f.instances[e.ID]; in != nil {
				s := in.core.Stats()
				row[4] = "running"
				row = append(row, s.Origin, s.Keys, s.RowsIn, s.Late, s.Ahead, s.Skipped, s.RowsOut, in.next, in.saved.offset, s.Memory)
			} else if e.Failure != "" {
				row[4] = "failed"
				row = append(append(row, make([]any, len(rows.Columns)-len(row)-1)...), e.Failure)
			}
			appendRow(rows, row...)
		}
	}
	if db.Standby() {
		describe(db.Catalog(), &flow{})
		return nil
	}
	return db.exec(ctx, func(c *commit) error { describe(c.catalog, &c.flow); return nil })
}

func (r *Reader) describeTables(_ context.Context, rows *column.Batch) error {
	if r.Snapshot == nil {
		return errReaderClosed()
	}
	for _, t := range byName(r.newest.Tables) {
		extent, err := r.Extent(t.ID)
		switch {
		case err != nil:
			return err
		case t.hasKey():
			appendRow(rows, t.Name, string(t.Kind), extent.Next, nil, nil, extent.Bytes)
		case t.Kind == Stream:
			appendRow(rows, t.Name, string(t.Kind), extent.Next-extent.First, extent.First, extent.Next, extent.Bytes, t.Retention.String())
		}
	}
	return nil
}

// String spells the bounds in their largest whole units: "30 days, 50 GB".
func (r Retention) String() string {
	var parts []string
	add := func(n int64, names []string, units []int64) {
		if i := slices.IndexFunc(units, func(unit int64) bool { return n%unit == 0 }); n > 0 {
			name := names[i]
			if n == units[i] {
				name = strings.TrimSuffix(name, "s")
			}
			parts = append(parts, fmt.Sprintf("%d %s", n/units[i], name))
		}
	}
	add(r.Age.Microseconds(), []string{"days", "hours", "minutes", "seconds", "milliseconds", "microseconds"},
		[]int64{(24 * time.Hour).Microseconds(), time.Hour.Microseconds(), time.Minute.Microseconds(), 1e6, 1e3, 1})
	add(r.Bytes, []string{"TB", "GB", "MB", "kB", "bytes"}, []int64{1 << 40, 1 << 30, 1 << 20, 1 << 10, 1})
	return strings.Join(parts, ", ")
}

func (r *Reader) describeJobs(_ context.Context, rows *column.Batch) error {
	s, err := r.db.acquire()
	if err != nil {
		return err
	}
	defer s.Release()
	for _, job := range byName(s.catalog.Jobs) {
		h, running := r.db.jobs.health(job)
		status := "standby"
		if h.failing {
			status = "failing"
		} else if running {
			status = "running"
		}
		if job.Kind != Source {
			extent, err := s.Extent(s.catalog.Tables[job.Stream].ID)
			if err != nil {
				return err
			}
			position, err := s.Progress(job.ID)
			if err != nil {
				return err
			}
			h.lag = extent.Next - max(pack.NewReader(position).Int(), extent.First)
		}
		appendRow(rows, job.Name, string(job.Kind), status, job.Shown, h.lag, h.errors, h.lastError)
	}
	return nil
}

type rejectedSource struct{ reader *Reader }

func (s rejectedSource) Schema() column.Schema { return rejectedTable.Columns }

func (s rejectedSource) Scan(_ context.Context, sel column.Selection) (column.Scanner, error) {
	if s.reader.Snapshot == nil {
		return nil, errReaderClosed()
	}
	extent, err := s.reader.Extent(rejectedTable.ID)
	if err != nil {
		return nil, err
	}
	return scanStream(s.reader.Snapshot, rejectedTable, sel, extent.Next-keptRejections)
}
