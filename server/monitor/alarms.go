package monitor

import (
	"context"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"tocsin/engine"
	"tocsin/engine/alarm"
	"tocsin/storage/column"
)

var (
	openAlarms = prometheus.NewDesc("tocsin_alarms", "Open alarms.",
		[]string{"engine", "metric", "severity", "state", "acknowledged", "muted"}, nil)
	alarmEvents = prometheus.NewDesc("tocsin_alarm_events_total", "Events of alarms that this server has logged since it started.",
		[]string{"event", "severity"}, nil)
	notifications = prometheus.NewDesc("tocsin_alarm_notifications_total", "Alarms in the notifications that a sink has delivered, or had refused.",
		[]string{"sink", "outcome"}, nil)
)

// collectAlarms counts alarms and their events. It has no series for each key, of which there may be millions.
func collectAlarms(ctx context.Context, db *engine.DB, out chan<- prometheus.Metric) error {
	for kind, n := range db.Alarms.Counts.All() {
		if kind.Sink != "" {
			out <- prometheus.MustNewConstMetric(notifications, prometheus.CounterValue, float64(n), kind.Sink, string(kind.Event))
		} else {
			out <- prometheus.MustNewConstMetric(alarmEvents, prometheus.CounterValue, float64(n), string(kind.Event), kind.Severity)
		}
	}
	counts := map[[6]string]float64{}
	err := db.Views.Read(ctx, "alarms", func(rows *column.Batch) error {
		for i := range rows.Len() {
			text := func(name string) string { return string(rows.Columns[alarm.Columns.Index(name)].Bytes(i)) }
			isSet := func(name string) string {
				return strconv.FormatBool(!rows.Columns[alarm.Columns.Index(name)].IsNull(i))
			}
			counts[[...]string{text("engine"), text("metric"), text("severity"), text("state"), isSet("acknowledged_at"), isSet("muted_by")}]++
		}
		return ctx.Err()
	})
	for labels, n := range counts {
		out <- prometheus.MustNewConstMetric(openAlarms, prometheus.GaugeValue, n, labels[:]...)
	}
	return err
}
