package monitor

import (
	"context"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"tocsin/engine"
	"tocsin/engine/sysview"
	"tocsin/storage/column"
)

// Engines are described between commits, and a scrape waits no longer for that.
const scrapeTimeout = 5 * time.Second

// family is the metrics that come from one system view, each row of which is a series.
type family struct {
	view string
	// labels are the label names of the view's first columns.
	labels  []string
	metrics []metric
}

// metric is a column of numbers, or with is, whether a text column has that value.
type metric struct{ name, column, is, help string }

var families = []family{
	{"tables", []string{"table"}, []metric{
		{"table_rows", "rows", "", "Rows that a table holds."},
		{"table_written_rows_total", "next_offset", "", "Rows ever committed to a stream."},
		{"table_size_bytes", "bytes", "", "Compressed size of a table's rows."},
	}},
	{"engines", []string{"engine"}, []metric{
		{"engine_failed", "status", "failed", "Whether an engine has stopped and must be replaced."},
		{"engine_keys", "keys", "", "Keys that an engine remembers."},
		{"engine_memory_bytes", "memory_bytes", "", "Estimated size of an engine's state."},
		{"engine_input_rows_total", "rows_in", "", "Rows that an engine has read."},
		{"engine_output_rows_total", "rows_out", "", "Alerts or other rows that an engine has written."},
		{"engine_late_rows_total", "rows_late", "", "Rows older than the newest of their key."},
		{"engine_ahead_rows_total", "rows_ahead", "", "Rows too far ahead of the server's clock."},
		{"engine_skipped_rows_total", "rows_skipped", "", "Rows with no time, or no room for their key."},
	}},
	{"jobs", []string{"name", "kind"}, []metric{
		{"job_failing", "status", "failing", "Whether a handler, source or sink is retrying after an error."},
		{"job_lag", "lag", "", "Rows or messages that wait for a job."},
		{"job_errors_total", "errors", "", "Errors of a job since the server started."},
	}},
	{"mutes", []string{"mute"}, []metric{
		{"mute_active", "active", "", "Whether a mute's times and causes hold."},
		{"mute_alarms", "alarms", "", "Open alarms that a mute covers."},
	}},
	{"routes", []string{"route"}, []metric{
		{"route_alarms", "alarms", "", "Open alarms that a route matches."},
	}},
	{"cluster", []string{"node"}, []metric{
		{"raft_leader", "role", "leader", "Whether a node leads, as this one sees it."},
		{"raft_applied_index", "applied_index", "", "The last log entry that a node has applied."},
	}},
}

var writable = prometheus.NewDesc("tocsin_writable", "Whether this server takes writes: it leads, and its disk has room.", nil, nil)

// views collects the metrics of the system views.
type views struct{ monitor *Monitor }

// Describe sends nothing, which tells the registry that the series vary.
func (views) Describe(chan<- *prometheus.Desc) {}

func (v views) Collect(out chan<- prometheus.Metric) {
	db := v.monitor.db.Load()
	out <- prometheus.MustNewConstMetric(writable, prometheus.GaugeValue, truth(db != nil && db.Writable() == nil))
	if db == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	if err := collectAlarms(ctx, db, out); err != nil {
		out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
	}
	for _, f := range families {
		if err := f.collect(ctx, db, out); err != nil {
			out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
		}
	}
}

func (f family) collect(ctx context.Context, db *engine.DB, out chan<- prometheus.Metric) error {
	return db.Views.Read(ctx, f.view, func(rows *column.Batch) error {
		for _, m := range f.metrics {
			f.send(m, rows, rows.Columns[sysview.Columns(f.view).Index(m.column)], out)
		}
		return nil
	})
}

func (f family) send(m metric, rows *column.Batch, values *column.Vector, out chan<- prometheus.Metric) {
	desc, kind := prometheus.NewDesc("tocsin_"+m.name, m.help, f.labels, nil), prometheus.GaugeValue
	if strings.HasSuffix(m.name, "_total") {
		kind = prometheus.CounterValue
	}
	for i := range rows.Len() {
		labels := make([]string, len(f.labels))
		for place := range labels {
			labels[place] = string(rows.Columns[place].Bytes(i))
		}
		switch {
		case m.is != "":
			out <- prometheus.MustNewConstMetric(desc, kind, truth(string(values.Bytes(i)) == m.is), labels...)
		case !values.IsNull(i):
			out <- prometheus.MustNewConstMetric(desc, kind, float64(values.Ints[i]), labels...)
		}
	}
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
