package source

import (
	"context"
	"errors"
	"time"

	"tocsin/server/connector"
	"tocsin/server/connector/mqtt"
)

type mqttSource struct {
	config mqtt.Config
	topic  mqtt.Pattern
	intake
	levels [][]byte
}

func newMQTTSource(d *connector.Definition) connector.Work {
	s := &mqttSource{}
	config, topic, named := d.MQTT(true)
	s.config, s.topic, s.messageFormat = config, topic, readMessageFormat(d)
	s.config.Session, s.fromTopic = d.Duration("session_expiry", 7*24*time.Hour), named
	return s.read
}

func (s *mqttSource) read(ctx context.Context, j *connector.Job) error {
	s.Job = j
	conn, err := mqtt.Dial(ctx, s.config)
	if err != nil {
		return err
	}
	// A session under a name that the user chose may be meant for the next source.
	defer func() { conn.Close(j.Dropped() && s.config.ClientID == j.Run.Job.Body) }()
	if err := conn.Subscribe(s.topic.Filter()); err != nil {
		return err
	}
	for {
		messages, err := conn.Receive(s.limit)
		if err == nil && len(messages) > 0 {
			err = s.store(ctx, messages)
		}
		if err == nil {
			err = conn.Acknowledge()
		}
		if err != nil {
			return err
		}
		j.Report(nil)
	}
}

func (s *mqttSource) store(ctx context.Context, messages []mqtt.Message) error {
	s.Run.SetLag(int64(len(messages)))
	defer s.Run.SetLag(0)
	if err := s.begin(); err != nil {
		return err
	}
	for _, m := range messages {
		reason, matches := errOtherTopic, false
		if s.levels, matches = s.topic.Match(s.levels[:0], m.Topic); matches {
			reason = s.add(ctx, m.Payload, m.Size, s.levels)
		}
		if reason != nil {
			s.reject(m.Payload, reason, "topic "+string(m.Topic))
		}
	}
	return s.commit(ctx, []byte{0}) // the broker keeps the position
}

var errOtherTopic = errors.New("the topic is not the source's; an earlier user of its client_id subscribed to it")
