package sink

import (
	"context"
	"strconv"
	"time"

	"tocsin/storage/column"
)

// deliver sends a stream's alerts. Their times are the wall clock's, not the rows'.
func (m *alertmanager) deliver(ctx context.Context, rows backlog) (int, error) {
	now, watched := time.Now(), metricsWritten(m.shape.db.Catalog(), m.shape.table)
	n := rows.together(alertsPerRequest)
	var alerts []alert
	var active map[string]alert
	for i := range n {
		value := func(place int) string { return string(rows.text(nil, i, place)) }
		a := alert{Labels: m.shape.labels(value), StartsAt: now}
		a.Annotations = map[string]string{column.OffsetName: strconv.FormatInt(rows.offset(i), 10)}
		for place, c := range rows.table.Columns {
			if place == 0 || place > m.shape.metric && place != m.shape.state && value(place) != "" {
				a.Annotations[labelName(c.Name)] = value(place)
			}
		}
		id, resolved := a.identity(), m.shape.state >= 0 && value(m.shape.state) == "resolved"
		if earlier, held := m.firing[id]; held {
			a.StartsAt, a.shared = earlier.StartsAt, earlier.shared || !resolved
		}
		if resolved && a.shared && active == nil {
			var err error
			if active, err = m.engineAlerts(ctx, now); err != nil {
				return 0, err
			}
		}
		switch _, elsewhere := active[id]; {
		case resolved && elsewhere:
			continue // another engine still fires it
		case resolved:
			a.EndsAt = now
			delete(m.firing, id)
		case watched[collapse(value(m.shape.metric))]:
			a.EndsAt = now.Add(periodsToLive * m.period)
			m.firing[id] = a
		}
		alerts = append(alerts, a)
	}
	if _, err := m.send(ctx, alerts); err != nil {
		return 0, err
	}
	return n, nil
}

// engineAlerts returns what the engines say is firing: most write no row when an alert ends.
// While one of them has failed, nobody knows of an end, so all that was firing stays.
func (m *alertmanager) engineAlerts(ctx context.Context, now time.Time) (map[string]alert, error) {
	active, end := map[string]alert{}, now.Add(periodsToLive*m.period)
	for _, e := range anomalyEngines(m.shape.db.Catalog(), m.shape.table) {
		for id, a := range m.firing {
			if e.Failure != "" {
				a.EndsAt = end
				active[id] = a
			}
		}
	}
	return active, m.shape.eachFiring(ctx, func(labels map[string]string, since string) {
		// Rows that are still to come may be of any engine.
		a := alert{Labels: labels, Annotations: map[string]string{"since": since}, StartsAt: now, shared: true}
		id := a.identity()
		if earlier, held := m.firing[id]; held {
			a = earlier
		}
		a.EndsAt = end
		active[id] = a
	})
}
