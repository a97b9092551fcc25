// Package source brings messages in as rows, and commits them with the place
// that it has reached. What a message holds it leaves to package payload.
package source

import (
	"tocsin/engine"
	"tocsin/engine/catalog"
	"tocsin/server/connector"
)

// Runner is the jobs.Runner of CREATE SOURCE.
type Runner struct {
	connector.Runner
	subscriptions subscriptions
}

// NewRunner returns the runner of db's sources.
func NewRunner(db *engine.DB) *Runner {
	r := &Runner{Runner: connector.Runner{DB: db}}
	r.Protocols = map[string]connector.Protocol{"kafka": newKafkaSource, mqttProtocol: r.newMQTTSource, httpProtocol: newHTTPSource}
	return r
}

// Continue implements jobs.Continuer. Offsets in one Kafka topic say nothing of another.
func (r *Runner) Continue(j, old *catalog.Job) bool {
	return j.Connector == old.Connector && (j.Connector != "kafka" || j.Options["topic"] == old.Options["topic"]) && r.Runner.Continue(j, old)
}
