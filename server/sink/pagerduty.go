package sink

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"strings"
	"time"

	"tocsin/engine/alarm"
	"tocsin/engine/outbox"
	"tocsin/engine/spec"
	"tocsin/server/connector"
	"tocsin/server/sink/format"
	"tocsin/storage/sqlerr"
)

// PagerDuty takes 120 events a minute for each routing key, of 512 kB each.
const (
	pagerDutyPeriod = 500 * time.Millisecond
	maxSummary      = 1024
	maxDetail       = 64 << 10
)

var (
	pagerDutyURL        = url.URL{Scheme: "https", Host: "events.pagerduty.com", Path: "/v2/enqueue"}
	pagerDutyActions    = map[alarm.Event]string{alarm.Firing: "trigger", alarm.Acknowledged: "acknowledge", alarm.Resolved: "resolve"}
	pagerDutySeverities = map[spec.Severity]string{spec.Info: "info", spec.Minor: "warning", spec.Major: "error", spec.Critical: "critical"}
)

// pagerDuty sends an event of the Events API v2 for each alarm.
type pagerDuty struct {
	*endpoint
	routingKey string
}

func newPagerDuty(d *connector.Definition) destination {
	address := &pagerDutyURL
	if _, given := d.Job.Options["url"]; given {
		address = d.URL(pagerDutyURL.String(), "http", "https")
	}
	p := pagerDuty{readEndpoint(d, address), d.Secret("routing_key")}
	p.gap = pagerDutyPeriod
	if p.routingKey == "" {
		d.Refuse("routing_key", "is required", "It is the integration key of a service's Events API v2 integration.")
	}
	if !servesRoutes(d) {
		d.Fail(sqlerr.New(sqlerr.InvalidObjectDefinition, "PagerDuty takes alarms, not a stream's rows").
			WithHint("Leave out ON, give the metric a SEVERITY, and name the sink in a route."))
	}
	return p
}

func (pagerDuty) alarmsAtOnce() int { return 1 }

func (pagerDuty) deliver(context.Context, backlog) (int, error) { return 0, errors.ErrUnsupported }

func (p pagerDuty) notify(ctx context.Context, n *outbox.Notification) (string, error) {
	a := &n.Alarms[0]
	details := map[string]any{"alarm": a.ID, "count": a.Count, "route": n.Route}
	for name, object := range map[string]string{"fields": a.Fields, "evidence": a.Evidence} {
		if object != "" && len(object) <= maxDetail {
			details[name] = json.RawMessage(object)
		}
	}
	summary := a.Message
	if n.Unwatched {
		summary = format.Notification(n).Title + ": " + summary
	}
	const maxName = 255
	event, err := json.Marshal(map[string]any{
		"routing_key": p.routingKey, "event_action": pagerDutyActions[n.Event], "dedup_key": alarmID(n, a), "client": "tocsin",
		"payload": map[string]any{
			// An empty summary is refused.
			"summary": format.Line(cmp.Or(strings.TrimSpace(summary), a.Metric), maxSummary), "severity": pagerDutySeverities[a.Severity],
			"source": format.Line(a.Key, maxName), "group": a.Engine, "class": format.Line(a.Metric, maxName),
			"timestamp": time.UnixMicro(a.RaisedAt).UTC(), "custom_details": details,
		},
	})
	if err != nil {
		return "", errContent(err)
	}
	return p.post(ctx, notification(n, event))
}
