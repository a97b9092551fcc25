package sysview

import (
	"context"

	"tocsin/engine/catalog"
	"tocsin/engine/flow"
	"tocsin/engine/outbox"
	"tocsin/engine/table"
	"tocsin/engine/txn"
	"tocsin/storage"
	"tocsin/storage/cluster"
	"tocsin/storage/column"
	"tocsin/storage/pack"
)

var engineColumns = column.SchemaOf("name kind source output status definition origin", column.Text,
	"keys rows_in rows_late rows_ahead rows_skipped rows_out next_offset checkpoint_offset memory_bytes", column.Int8,
	"last_error", column.Text)

// describeEngines waits for no commit.
func describeEngines(v *Views, _ *txn.Reader, rows *column.Batch) error {
	objects := v.Host.Latest.Catalog()
	var running map[storage.ID]*flow.Instance
	if flows := v.Host.Current(); flows != nil {
		objects, running = flows.Engines()
	}
	for _, e := range catalog.ByName(objects.Engines) {
		def := e.Definition
		row := []any{e.Name(), string(def.Kind), def.Source.Value, def.Output.Value, "standby", def.SQL()}
		if in := running[e.ID]; in != nil {
			s := in.Status()
			row[4] = "running"
			row = append(row, s.Origin, s.Keys, s.RowsIn, s.Late, s.Ahead, s.Skipped, s.RowsOut, s.Offset, s.Checkpointed, s.Memory)
		} else if e.Failure != "" {
			row[4] = "failed"
			row = append(append(row, make([]any, len(rows.Columns)-len(row)-1)...), e.Failure)
		}
		rows.AppendValues(row...)
	}
	return nil
}

var tableColumns = column.SchemaOf("name kind", column.Text, "rows first_offset next_offset bytes", column.Int8, "retention", column.Text)

func describeTables(_ *Views, r *txn.Reader, rows *column.Batch) error {
	s, err := r.Snapshot()
	if err != nil {
		return err
	}
	for _, t := range catalog.ByName(r.Catalog().Tables) {
		extent, err := s.Extent(t.ID)
		switch {
		case err != nil:
			return err
		case t.HasKey():
			rows.AppendValues(t.Name, string(t.Kind), extent.Next, nil, nil, extent.Bytes)
		case t.Kind == catalog.Stream:
			rows.AppendValues(t.Name, string(t.Kind), extent.Rows(), extent.First, extent.Next, extent.Bytes, t.Retention.String())
		}
	}
	return nil
}

var jobColumns = column.SchemaOf("name kind status definition", column.Text, "lag errors", column.Int8, "last_error", column.Text,
	"messages rejected", column.Int8, "last_message_at", column.TimestampTZ)

func describeJobs(v *Views, _ *txn.Reader, rows *column.Batch) error {
	s, err := v.Host.Latest.Acquire()
	if err != nil {
		return err
	}
	defer s.Release()
	for _, job := range catalog.ByName(s.Catalog.Jobs) {
		h, running := v.Jobs.Health(job)
		status := "standby"
		if h.Failing() {
			status = "failing"
		} else if running {
			status = "running"
		}
		if job.ServesRoutes() {
			if h.Lag, err = outbox.Waiting(s.Snapshot, job.ID); err != nil {
				return err
			}
		} else if job.Kind != catalog.Source {
			extent, err := s.Extent(s.Catalog.Readable(job.Stream).ID)
			if err != nil {
				return err
			}
			position, err := s.Progress(job.ID)
			if err != nil {
				return err
			}
			h.Lag = extent.Next - max(pack.NewReader(position).Int(), extent.First)
		}
		var last any
		if !h.LastMessageAt.IsZero() {
			last = h.LastMessageAt.UnixMicro()
		}
		rows.AppendValues(job.Name, string(job.Kind), status, job.Shown, h.Lag, h.Errors, h.LastError, h.Messages, h.Rejected, last)
	}
	return nil
}

func scanRejected(_ context.Context, _ *Views, r *txn.Reader, sel column.Selection) (column.Scanner, error) {
	s, err := r.Snapshot()
	if err != nil {
		return nil, err
	}
	extent, err := s.Extent(catalog.Rejected.ID)
	if err != nil {
		return nil, err
	}
	return table.ScanStream(s, catalog.Rejected, sel, extent.Next-catalog.KeptRejections)
}

var clusterColumns = column.SchemaOf("node address role", column.Text, "applied_index", column.Int8)

func describeCluster(v *Views, _ *txn.Reader, rows *column.Batch) error {
	if v.Node == nil {
		return nil
	}
	for _, m := range v.Node.Members() {
		row := []any{m.Name, m.Address, string(m.Role), nil}
		if m.Role != cluster.Unreachable {
			row[3] = int64(m.Applied)
		}
		rows.AppendValues(row...)
	}
	return nil
}
