package source

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"tocsin/server/connector"
	"tocsin/server/connector/mqtt"
	"tocsin/server/payload/sparkplug"
	"tocsin/storage/pack"
)

const mqttProtocol = "mqtt"

// mqttSource leaves its place among the messages to the broker's session. Its position names
// that session, and holds what Sparkplug's births have told.
type mqttSource struct {
	config mqtt.Config
	intake
	// primary is nil unless the messages are Sparkplug's.
	primary       *sparkplugClient
	subscriptions *subscriptions
}

func (r *Runner) newMQTTSource(d *connector.Definition) connector.Work {
	s := readMQTTSource(d)
	s.subscriptions = &r.subscriptions
	return s.work
}

func readMQTTSource(d *connector.Definition) *mqttSource {
	if _, given := d.Job.Options["topic"]; !given && strings.EqualFold(d.Job.Options["format"], sparkplugFormat) {
		job := *d.Job
		job.Options = maps.Clone(job.Options)
		job.Options["topic"], d.Job = sparkplug.Namespace+"/#", &job
	}
	config, topic, named := d.MQTT(true)
	s := &mqttSource{config: config, intake: intake{reader: newReader(d, &topic, named)}}
	s.config.Session = d.Duration("session_expiry", 7*24*time.Hour)
	if s.config.Version3 && d.Job.Options["session_expiry"] != "" {
		d.Refuse("session_expiry", "needs MQTT 5", "In MQTT 3.1.1 the broker's own settings say how long a session lasts.")
	}
	s.primary = readSparkplugClient(d, s.host)
	return s
}

// session names the source's session among those of all brokers.
func (s *mqttSource) session() string { return s.config.Address + " " + s.config.ClientID }

// The first byte of a position. An unnamed one, which earlier versions wrote, has no more.
const unnamedSession, namedSession = 0, 1

// restore reads a position, and reports whether the broker should have the source's session.
func (s *mqttSource) restore(position []byte) (hadSession bool, err error) {
	if len(position) == 0 || position[0] == unnamedSession {
		return len(position) > 0, nil
	}
	r := pack.NewReader(position[1:])
	hadSession = string(r.Bytes()) == s.session()
	if s.host != nil {
		s.host, err = sparkplug.Load(r.Raw(r.Remaining()))
	}
	return hadSession, errors.Join(r.Err(), err)
}

// position returns nil if the stored one still holds.
func (s *mqttSource) position() []byte {
	position := pack.Bytes([]byte{namedSession}, s.session())
	switch stored := s.run.Position(); {
	case s.host == nil && !bytes.Equal(stored, position):
		return position
	case s.host != nil && (s.host.Changed() || !bytes.HasPrefix(stored, position)):
		return s.host.Save(position)
	}
	return nil
}

var errSessionLost = errors.New("the session was lost: the broker no longer has it, so messages may be missing")

func (s *mqttSource) work(ctx context.Context, j *connector.Job) error {
	s.db, s.run = j.DB, j.Run
	hadSession, err := s.restore(j.Run.Position())
	if err != nil {
		return err
	}
	filters := []string{s.pattern.Filter()}
	if s.primary != nil {
		filters, s.config.Will = s.primary.start(s.host, j.Run, filters)
	}
	conn, err := mqtt.Dial(ctx, s.config)
	if err != nil {
		return err
	}
	// A session under a name that the user chose may be meant for the next source.
	defer func() { conn.Close(j.Dropped() && s.config.ClientID == j.Run.Job.Body) }()
	if hadSession && !conn.Resumed {
		j.Run.SessionLost(errSessionLost)
	}
	if err := s.subscribe(ctx, conn, filters); err != nil {
		return err
	}
	for subscribed := false; ; j.Report(nil) {
		if err := s.receive(ctx, conn); err != nil {
			return err
		}
		if !subscribed && conn.Subscribed() {
			subscribed = true
			_, err = s.subscriptions.update(ctx, s.run, s.config.ClientID, func([]string) []string { return filters })
		}
		if err == nil && subscribed && s.primary != nil {
			err = s.primary.speak(conn, s.db.Now())
		}
		if err != nil {
			return err
		}
	}
}

// subscribe first records that there is a session, and all that it may then be subscribed to.
func (s *mqttSource) subscribe(ctx context.Context, conn *mqtt.Conn, filters []string) error {
	earlier, err := s.subscriptions.update(ctx, s.run, s.config.ClientID, func(earlier []string) []string {
		return slices.Concat(earlier, filters)
	})
	if err == nil && s.run.Position() != nil && s.run.Position()[0] == unnamedSession {
		earlier = append(earlier, filters[0])
	}
	if err == nil {
		err = s.store(ctx, nil)
	}
	if err != nil {
		return err
	}
	return conn.Subscribe(filters, earlier)
}

func (s *mqttSource) receive(ctx context.Context, conn *mqtt.Conn) error {
	messages, err := conn.Receive(s.limit)
	if err == nil && s.primary != nil {
		messages = s.primary.hear(messages)
	}
	if err == nil && len(messages) > 0 {
		err = s.store(ctx, messages)
	}
	if err != nil {
		return err
	}
	return conn.Acknowledge()
}

func (s *mqttSource) store(ctx context.Context, messages []mqtt.Message) error {
	s.run.SetLag(int64(len(messages)))
	defer s.run.SetLag(0)
	if err := s.begin(ctx, s.db.Begin()); err != nil {
		return err
	}
	for _, received := range messages {
		m := message{received.Topic, received.Payload, received.Size}
		if outcome := s.add(ctx, m); outcome != nil {
			s.record(s.tx, m, outcome, "topic "+string(m.topic))
		}
	}
	return s.commit(ctx, s.position())
}
