// Package sink delivers a stream's rows to brokers, webhooks and pagers, in
// order and at least once. It knows nothing of SQL statements.
package sink

import (
	"tocsin/engine"
	"tocsin/engine/jobs"
	"tocsin/server/connector"
)

// Runner returns the runner of CREATE SINK.
func Runner(db *engine.DB) jobs.Runner {
	return connector.Runner{DB: db, Statement: "CREATE SINK %s ON %s TO %s", Protocols: map[string]connector.Protocol{
		"webhook": newWebhook, "alertmanager": newAlertmanager, "kafka": newKafkaSink, "mqtt": newMQTTSink,
	}}
}
