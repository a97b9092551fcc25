package sink

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"tocsin/server/connector"
	"tocsin/storage/column"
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
}

func (a alert) identity() string {
	text, _ := json.Marshal(a.Labels) // strings always encode, and keys are sorted
	return string(text)
}

// alertmanager sends a stream's alerts, and sends them again while their
// engines say that they are firing: most engines write no row when one ends.
// Its times are the wall clock's, by which Alertmanager judges, not the rows'.
type alertmanager struct {
	*connector.Job
	endpoint
	shape  alertShape
	period time.Duration
	// firing holds the engines' alerts that were last sent as firing, by identity.
	firing    map[string]alert
	refreshed time.Time
}

func newAlertmanager(d *connector.Definition) connector.Work {
	const path = "/api/v2/alerts"
	m := &alertmanager{endpoint: readEndpoint(d, "http://localhost:9093"), shape: readAlertShape(d), firing: map[string]alert{}}
	m.period = d.Duration("resend", 30*time.Second)
	if !strings.HasSuffix(m.url.Path, path) {
		m.url = m.url.JoinPath(path)
	}
	return func(ctx context.Context, j *connector.Job) error {
		defer m.client.CloseIdleConnections()
		m.Job = j
		return drain(ctx, j, m)
	}
}

func (m *alertmanager) deliver(ctx context.Context, rows backlog) (int, error) {
	now, watched := time.Now(), metricsWritten(m.DB.Catalog(), m.shape.table)
	alerts := make([]alert, min(rows.len(), alertsPerRequest))
	for i := range alerts {
		value := func(place int) string { return string(rows.text(nil, i, place)) }
		a := alert{Labels: m.shape.labels(value), StartsAt: now}
		a.Annotations = map[string]string{column.OffsetName: strconv.FormatInt(rows.offset+int64(i), 10)}
		for place, c := range rows.columns {
			if place == 0 || place > m.shape.metric && place != m.shape.state && value(place) != "" {
				a.Annotations[labelName(c.Name)] = value(place)
			}
		}
		id := a.identity()
		if earlier, held := m.firing[id]; held {
			a.StartsAt = earlier.StartsAt
		}
		switch {
		case m.shape.state >= 0 && value(m.shape.state) == "resolved":
			a.EndsAt = now
			delete(m.firing, id)
		case watched[collapse(value(m.shape.metric))]:
			a.EndsAt = now.Add(periodsToLive * m.period)
			m.firing[id] = a
		}
		alerts[i] = a
	}
	if err := m.send(ctx, alerts); err != nil {
		return 0, err
	}
	return len(alerts), nil
}

func (m *alertmanager) due() time.Time { return m.refreshed.Add(m.period) }

// refresh extends the alerts that still fire, and ends the others. After a
// restart it is also how the sink learns of those that it sent before.
func (m *alertmanager) refresh(ctx context.Context) error {
	now, active := time.Now(), map[string]alert{}
	if len(m.firing) == 0 && !m.refreshed.IsZero() {
		m.refreshed = now
		return nil
	}
	err := m.shape.eachFiring(ctx, m.DB, func(labels map[string]string, since string) {
		a := alert{Labels: labels, Annotations: map[string]string{"since": since}, StartsAt: now}
		id := a.identity()
		if earlier, held := m.firing[id]; held {
			a = earlier
		}
		a.EndsAt = now.Add(periodsToLive * m.period)
		active[id] = a
	})
	if err != nil {
		return err
	}
	alerts := slices.Collect(maps.Values(active))
	for id, a := range m.firing {
		if _, still := active[id]; !still {
			a.EndsAt = now
			alerts = append(alerts, a)
		}
	}
	if err := m.send(ctx, alerts); err != nil {
		return err
	}
	m.firing, m.refreshed = active, time.Now()
	return nil
}

func (m *alertmanager) send(ctx context.Context, alerts []alert) error {
	for some := range slices.Chunk(alerts, alertsPerRequest) {
		for i, a := range some {
			// The wall clock may have been set back.
			if !a.EndsAt.IsZero() && a.EndsAt.UnixNano() < a.StartsAt.UnixNano() {
				some[i].StartsAt = a.EndsAt
			}
		}
		body, err := json.Marshal(some)
		if err == nil {
			err = m.post(ctx, body, "")
		}
		if err != nil {
			return err
		}
	}
	return nil
}
