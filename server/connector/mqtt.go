package connect

import (
	"cmp"
	"context"
	"errors"
	"net"
	"time"

	"tocsin/server/connect/mqtt"
)

func (d *definition) mqtt(wildcards bool) (config mqtt.Config, topic mqtt.Pattern, named []int) {
	u := d.url("tcp://localhost:1883", "tcp", "mqtt", "ssl", "tls", "mqtts")
	if u.RequestURI() != "/" {
		d.refuse("url", "has more than a host and a port", "Give the topic and the password as options of their own.")
	}
	topic, err := mqtt.ParsePattern(d.required("topic", "plant/{deviceid}/temp"), wildcards)
	if err != nil {
		d.refuse("topic", "is not valid: "+err.Error(), "For example: topic = 'plant/{deviceid}/temp'.")
	}
	config = mqtt.Config{ClientID: cmp.Or(d.text("client_id"), d.job.Body), Timeout: d.timeout()}
	config.Username, config.Password = d.login(u)
	port := "1883"
	if config.TLS = d.tls(u.Scheme != "tcp" && u.Scheme != "mqtt", "Start the URL with mqtts://."); config.TLS != nil {
		port = "8883"
	}
	config.Address = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
	return config, topic, d.places("topic", topic.Names)
}

type mqttSource struct {
	config mqtt.Config
	topic  mqtt.Pattern
	intake
	levels [][]byte
}

func newMQTTSource(d *definition) func(context.Context, *job) error {
	s := &mqttSource{}
	config, topic, named := d.mqtt(true)
	s.config, s.topic, s.messageFormat = config, topic, d.messageFormat()
	s.config.Session, s.fromTopic = d.duration("session_expiry", 7*24*time.Hour), named
	return s.read
}

func (s *mqttSource) read(ctx context.Context, j *job) error {
	s.job = j
	conn, err := mqtt.Dial(ctx, s.config)
	if err != nil {
		return err
	}
	// A session under a name that the user chose may be meant for the next source.
	defer func() { conn.Close(j.dropped() && s.config.ClientID == j.run.Job.Body) }()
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
		j.report(nil)
	}
}

func (s *mqttSource) store(ctx context.Context, messages []mqtt.Message) error {
	s.run.SetLag(int64(len(messages)))
	defer s.run.SetLag(0)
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

type mqttSink struct {
	config mqtt.Config
	topic  mqtt.Pattern
	named  []int
	conn   *mqtt.Conn
}

func newMQTTSink(d *definition) func(context.Context, *job) error {
	s := &mqttSink{}
	s.config, s.topic, s.named = d.mqtt(false)
	return func(ctx context.Context, j *job) error {
		defer s.close()
		return j.drain(ctx, s)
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
