// Package sysview is the views of the schema tocsin. It only reads.
package sysview

import (
	"context"
	"maps"
	"slices"

	"tocsin/engine/alarm"
	"tocsin/engine/catalog"
	"tocsin/engine/flow"
	"tocsin/engine/jobs"
	"tocsin/engine/txn"
	"tocsin/storage/cluster"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Views reads the system views of one database.
type Views struct {
	Host *flow.Host
	Txns *txn.Config
	Jobs *jobs.Supervisor
	// Node is nil for a single server.
	Node *cluster.Node
}

// view is one entry of the schema. It either fills one batch, or scans.
type view struct {
	columns column.Schema
	fill    func(v *Views, r *txn.Reader, rows *column.Batch) error
	scan    func(ctx context.Context, v *Views, r *txn.Reader, sel column.Selection) (column.Scanner, error)
}

var views = map[string]view{
	"active_alerts": {columns: alertColumns, scan: scanAlerts},
	"alarm_log":     {columns: catalog.AlarmLog.Schema(), scan: scanAlarmLog},
	"alarms":        {columns: alarm.Columns, scan: scanAlarms},
	"cluster":       {columns: clusterColumns, fill: describeCluster},
	"engines":       {columns: engineColumns, fill: describeEngines},
	"jobs":          {columns: jobColumns, fill: describeJobs},
	"keys":          {columns: keyColumns, scan: scanKeys},
	"mutes":         {columns: muteColumns, fill: describeMutes},
	"rejected":      {columns: catalog.Rejected.Columns, scan: scanRejected},
	"routes":        {columns: routeColumns, fill: describeRoutes},
	"tables":        {columns: tableColumns, fill: describeTables},
	"tokens":        {columns: tokenColumns, fill: describeTokens},
}

// Names lists the views, in order.
func Names() []string { return slices.Sorted(maps.Keys(views)) }

// Columns returns the columns of tocsin.<name>, or nil if there is no such view.
func Columns(name string) column.Schema { return views[name].columns }

// Source returns tocsin.<name> for a query.
func (v *Views) Source(r *txn.Reader, name string) (column.Source, error) {
	found, ok := views[name]
	if !ok {
		return nil, sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", "tocsin."+name).Suggest(name, Names(), "")
	}
	return &source{found, v, r}, nil
}

type source struct {
	view
	views  *Views
	reader *txn.Reader
}

func (s *source) Schema() column.Schema { return s.columns }

func (s *source) Scan(ctx context.Context, sel column.Selection) (column.Scanner, error) {
	if s.scan != nil {
		return s.scan(ctx, s.views, s.reader, sel)
	}
	rows := column.NewBatch(s.columns)
	if err := s.fill(s.views, s.reader, rows); err != nil {
		return nil, err
	}
	return (&column.Rows{Columns: s.columns, Batches: []*column.Batch{rows}}).Scan(ctx, sel)
}

// Read visits the rows of tocsin.<name> as they are now. They have its
// Columns, and are valid during the visit.
func (v *Views) Read(ctx context.Context, name string, visit func(*column.Batch) error) error {
	tx := v.Txns.Begin()
	defer tx.Rollback()
	reader, err := tx.Read()
	if err != nil {
		return err
	}
	defer reader.Close()
	view, err := v.Source(reader, name)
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
