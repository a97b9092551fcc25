package sink

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"tocsin/engine/alarm"
	"tocsin/engine/outbox"
	"tocsin/server/connector"
	"tocsin/server/sink/format"
)

const (
	alertsPerRequest = 256
	// Alertmanager ends an alert that it has not been sent for so many periods.
	periodsToLive = 4
)

// alert is an element of a request to Alertmanager's API v2. Its labels identify it.
type alert struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
	StartsAt    time.Time         `json:"startsAt"`
	EndsAt      time.Time         `json:"endsAt,omitzero"`
	// shared is set if more than one engine may be firing it.
	shared bool
}

func (a alert) identity() string {
	text, _ := json.Marshal(a.Labels) // strings always encode, and keys are sorted
	return string(text)
}

// alertmanager sends alerts, and sends them again while they are firing, since
// Alertmanager ends those that it does not hear of.
type alertmanager struct {
	*endpoint
	// fixed are the labels that every alert has, and shape is that of a stream's alerts.
	fixed  map[string]string
	shape  alertShape
	period time.Duration
	// firing holds what was last sent as firing: an engine's alerts by identity, or alarms by id.
	firing    map[string]alert
	refreshed time.Time
}

func newAlertmanager(d *connector.Definition) destination {
	const path = "/api/v2/alerts"
	m := &alertmanager{endpoint: readEndpoint(d, d.URL("http://localhost:9093", "http", "https")), fixed: readLabels(d), firing: map[string]alert{}}
	if !servesRoutes(d) {
		m.shape = readAlertShape(d, m.fixed)
	}
	m.period = d.Duration("resend", 30*time.Second)
	if !strings.HasSuffix(m.url.Path, path) {
		m.url = m.url.JoinPath(path)
	}
	return m
}

func (*alertmanager) alarmsAtOnce() int { return alertsPerRequest }

// alarmAlert gives an alarm's own labels the first claim to their names.
func (m *alertmanager) alarmAlert(a *alarm.Alarm, now time.Time) alert {
	labels := maps.Clone(m.fixed)
	labels[alertName], labels["engine"], labels["severity"] = a.Metric, a.Engine, a.Severity.String()
	if a.Backlog {
		labels["backlog"] = "true"
	}
	fields := format.Members(a.Fields)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		label := labelName(name)
		for labels[label] != "" {
			label += "_"
		}
		if fields[name] != "" {
			labels[label] = fields[name]
		}
	}
	annotations := map[string]string{"summary": a.Message, "alarm": strconv.FormatInt(a.ID, 10), "evidence": a.Evidence, "acknowledged_by": a.AcknowledgedBy}
	maps.DeleteFunc(annotations, func(_, value string) bool { return value == "" })
	return alert{Labels: labels, Annotations: annotations, StartsAt: time.UnixMicro(a.RaisedAt), EndsAt: now.Add(periodsToLive * m.period)}
}

func (m *alertmanager) notify(ctx context.Context, n *outbox.Notification) (string, error) {
	now, active, ended := time.Now(), map[string]alert{}, []alert(nil)
	for i := range n.Alarms {
		a := m.alarmAlert(&n.Alarms[i], now)
		id := a.Annotations["alarm"]
		// A new severity or carried value makes it another alert there.
		if earlier, held := m.firing[id]; held && earlier.identity() != a.identity() {
			earlier.EndsAt = now
			ended = append(ended, earlier)
		}
		if n.Note != nil {
			a.Annotations["note"] = format.Status(n) + ": " + *n.Note
		}
		if n.Event != alarm.Resolved && n.Alarms[i].Firing {
			active[id] = a
		} else {
			a.EndsAt = now
			ended = append(ended, a)
		}
	}
	answer, err := m.send(ctx, slices.AppendSeq(ended, maps.Values(active)))
	if err == nil {
		for _, a := range ended {
			delete(m.firing, a.Annotations["alarm"])
		}
		maps.Copy(m.firing, active)
	}
	return answer, err
}

func (m *alertmanager) due() time.Time {
	if m.refreshed.IsZero() {
		return time.Now()
	}
	return m.refreshed.Add(m.period)
}

// refresh extends the alerts that still fire, and ends the others. After a
// restart it is also how the sink learns of those that it sent before.
func (m *alertmanager) refresh(ctx context.Context, box *outbox.Outbox) (err error) {
	now, active := time.Now(), map[string]alert{}
	switch {
	case len(m.firing) == 0 && !m.refreshed.IsZero():
	case box == nil:
		active, err = m.engineAlerts(ctx, now)
	default:
		active, err = m.alarmAlerts(box, now)
	}
	if err != nil {
		return err
	}
	var alerts []alert
	for id, a := range m.firing {
		if still, firing := active[id]; !firing || still.identity() != a.identity() {
			a.EndsAt = now
			alerts = append(alerts, a)
		}
	}
	if err := m.resend(ctx, slices.AppendSeq(alerts, maps.Values(active))); err != nil {
		return err
	}
	m.firing, m.refreshed = active, time.Now()
	return nil
}

// resend leaves out each alert that is refused for its content, so that it ends no other and
// holds up nothing new. Its first delivery has been counted as refused.
func (m *alertmanager) resend(ctx context.Context, alerts []alert) error {
	for some := range slices.Chunk(alerts, alertsPerRequest) {
		_, err := m.send(ctx, some)
		if refused, ok := errors.AsType[refusal](err); ok && refused.content {
			err = nil
			if half := len(some) / 2; half > 0 {
				err = errors.Join(m.resend(ctx, some[:half]), m.resend(ctx, some[half:]))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// alarmAlerts keeps an alarm alive until its end has been sent, which may be waiting for its turn.
func (m *alertmanager) alarmAlerts(box *outbox.Outbox, now time.Time) (map[string]alert, error) {
	active := map[string]alert{}
	if box.Waiting() > 0 {
		for id, a := range m.firing {
			a.EndsAt = now.Add(periodsToLive * m.period)
			active[id] = a
		}
	}
	alarms, err := box.Firing()
	for i := range alarms {
		a := m.alarmAlert(&alarms[i], now)
		active[a.Annotations["alarm"]] = a
	}
	return active, err
}

// send gives times by Alertmanager's clock, which it judges them by: an end that
// lay in its future would not end the alert.
func (m *alertmanager) send(ctx context.Context, alerts []alert) (answer string, err error) {
	post := func(alerts []alert) {
		body, _ := json.Marshal(alerts) // the times are ours, and so in range
		answer, err = m.post(ctx, request{id: rand.Text(), object: body, usual: body})
	}
	if len(alerts) > 0 && !m.answered {
		post([]alert{})
	}
	for some := range slices.Chunk(alerts, alertsPerRequest) {
		if err != nil {
			break
		}
		some = slices.Clone(some)
		for i := range some {
			a := &some[i]
			a.StartsAt = a.StartsAt.Add(m.ahead).Round(0)
			if !a.EndsAt.IsZero() {
				a.EndsAt = a.EndsAt.Add(m.ahead).Round(0)
				if a.EndsAt.Before(a.StartsAt) { // our clock has been set back
					a.StartsAt = a.EndsAt
				}
			}
		}
		post(some)
	}
	return answer, err
}
