package sink

import (
	"context"

	"tocsin/server/connector"
	"tocsin/server/connector/mqtt"
)

type mqttSink struct {
	config mqtt.Config
	topic  mqtt.Pattern
	named  []int
	conn   *mqtt.Conn
}

func newMQTTSink(d *connector.Definition) connector.Work {
	s := &mqttSink{}
	s.config, s.topic, s.named = d.MQTT(false)
	return func(ctx context.Context, j *connector.Job) error {
		defer s.close()
		return drain(ctx, j, s)
	}
}

func (s *mqttSink) deliver(ctx context.Context, rows backlog) (n int, err error) {
	if s.conn == nil {
		if s.conn, err = mqtt.Dial(ctx, s.config); err != nil {
			return 0, err
		}
	}
	messages := make([]mqtt.Message, rows.probe(s.conn.Window()))
	for i := range messages {
		messages[i].Topic = s.topic.Fill(func(name int) []byte { return rows.text(nil, i, s.named[name]) })
		messages[i].Payload = rows.json(nil, i)
	}
	if n, err = s.conn.Publish(messages); err != nil {
		s.close()
	}
	return n, err
}

func (s *mqttSink) close() {
	if s.conn != nil {
		s.conn.Close(false)
		s.conn = nil
	}
}
