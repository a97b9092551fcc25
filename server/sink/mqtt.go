package sink

import (
	"cmp"
	"context"
	"errors"

	"tocsin/engine/outbox"
	"tocsin/server/connector"
	"tocsin/server/connector/mqtt"
)

// nullLevel stands in a topic for a value that is NULL or that a message does not have.
const nullLevel = "null"

type mqttSink struct {
	body
	config mqtt.Config
	topic  mqtt.Pattern
	named  []int
	conn   *mqtt.Conn
}

func newMQTT(d *connector.Definition) destination {
	s := &mqttSink{}
	s.config, s.topic, s.named = d.MQTT(false)
	s.body = readBody(d)
	return s
}

func (s *mqttSink) connect(ctx context.Context) (err error) {
	if s.conn == nil {
		s.conn, err = mqtt.Dial(ctx, s.config)
	}
	return err
}

func (s *mqttSink) deliver(ctx context.Context, rows backlog) (int, error) {
	if err := s.connect(ctx); err != nil {
		return 0, err
	}
	var messages []mqtt.Message
	for i := range rows.separately(s.conn.Window()) {
		object := rows.json(nil, i)
		payload, err := s.of(object, object)
		if err != nil && i == 0 {
			return 0, err
		} else if err != nil {
			break
		}
		messages = append(messages, mqtt.Message{Payload: payload, Topic: s.topic.Fill(func(name int) []byte {
			if rows.isNull(i, s.named[name]) {
				return []byte(nullLevel)
			}
			return rows.text(nil, i, s.named[name])
		})})
	}
	return s.publish(messages)
}

func (s *mqttSink) publish(messages []mqtt.Message) (int, error) {
	n, err := s.conn.Publish(messages)
	if err != nil {
		s.close()
	}
	if errors.Is(err, mqtt.ErrContent) {
		return n, refusal{error: err, content: true}
	}
	return n, err
}

// send publishes an object that is no row. levels has the values of the names in the topic.
func (s *mqttSink) send(ctx context.Context, object []byte, levels map[string]string) error {
	payload, err := s.of(object, object)
	if err != nil {
		return err
	}
	if err := s.connect(ctx); err != nil {
		return err
	}
	topic := s.topic.Fill(func(name int) []byte { return []byte(cmp.Or(levels[s.topic.Names[name]], nullLevel)) })
	_, err = s.publish([]mqtt.Message{{Topic: topic, Payload: payload}})
	return err
}

func (s *mqttSink) notify(ctx context.Context, n *outbox.Notification) (string, error) {
	return "the broker has acknowledged it", s.send(ctx, notification(n, nil).object, map[string]string{"event": string(n.Event), "route": n.Route})
}

func (s *mqttSink) beat(ctx context.Context, _ string, object []byte) error {
	return s.send(ctx, object, map[string]string{"event": "heartbeat"})
}

func (s *mqttSink) close() {
	if s.conn != nil {
		s.conn.Close(false)
		s.conn = nil
	}
}
