package sink

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"tocsin/engine"
	"tocsin/engine/catalog"
	"tocsin/engine/spec"
	"tocsin/engine/sysview"
	"tocsin/server/connector"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

const alertName = "alertname"

// alertShape gives an alert the same labels whether it comes from a row or from its engine.
type alertShape struct {
	db    *engine.DB
	table *catalog.Table
	// metric and state are places, the latter -1 if there is none.
	metric, state int
	// keys names the label of each key column. The first of those is column 1.
	keys  []string
	fixed map[string]string
}

// readLabels reads the option labels.
func readLabels(d *connector.Definition) map[string]string {
	labels := map[string]string{}
	for _, pair := range connector.List(d.Text("labels")) {
		name, value, _ := strings.Cut(pair, "=")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if name != labelName(name) || name == alertName || value == "" {
			d.Refuse("labels", "is not a list of name=value", "For example: labels = 'severity=page, team=plant'. The metric is the alertname.")
		}
		labels[name] = value
	}
	return labels
}

func readAlertShape(d *connector.Definition, fixed map[string]string) alertShape {
	columns := d.Table.Columns
	named := func(name string) int {
		if place := columns.Index("alert_" + name); place >= 0 {
			return place
		}
		return columns.Index(name)
	}
	s := alertShape{db: d.DB, table: d.Table, metric: named("metric"), state: named("state"), fixed: map[string]string{"stream": d.Table.Name}}
	maps.Copy(s.fixed, fixed)
	if writers := anomalyEngines(d.Catalog, d.Table); len(writers) > 0 {
		s.metric = len(writers[0].Definition.Keys) + 2
	}
	if s.metric < 2 {
		d.Fail(sqlerr.New(sqlerr.DatatypeMismatch, "%q is not a stream of alerts", d.Table.Name).
			WithHint("Alertmanager takes the output of an anomaly engine: a time, the keys, type and metric."))
		return s
	}
	if s.state < s.metric {
		s.state = -1
	}
	for _, c := range columns[1 : s.metric-1] {
		name := labelName(c.Name)
		for name == alertName || s.fixed[name] != "" || slices.Contains(s.keys, name) {
			name += "_"
		}
		s.keys = append(s.keys, name)
	}
	return s
}

// labelName keeps to the characters that every version of Alertmanager takes.
func labelName(name string) string {
	name = strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' {
			return r
		}
		return '_'
	}, name)
	if name == "" || name[0] <= '9' {
		return "_" + name
	}
	return name
}

// labels takes the text of the keys and the metric by place.
func (s alertShape) labels(value func(place int) string) map[string]string {
	labels := maps.Clone(s.fixed)
	labels[alertName] = cmp.Or(value(s.metric), s.table.Name)
	for i, name := range s.keys {
		if text := value(1 + i); text != "" {
			labels[name] = text
		}
	}
	return labels
}

// anomalyEngines returns those that write to t, oldest first.
func anomalyEngines(objects *catalog.Catalog, t *catalog.Table) (writers []*catalog.Engine) {
	for _, e := range objects.Engines {
		if e.Output == t.ID && e.Definition.Kind == spec.Anomaly {
			writers = append(writers, e)
		}
	}
	slices.SortFunc(writers, func(a, b *catalog.Engine) int { return cmp.Compare(a.ID, b.ID) })
	return writers
}

// metricsWritten holds the collapsed names of the metrics that engines write to t.
func metricsWritten(objects *catalog.Catalog, t *catalog.Table) map[string]bool {
	names := map[string]bool{}
	for _, e := range anomalyEngines(objects, t) {
		for _, m := range e.Definition.Metrics {
			names[collapse(cmp.Or(m.Label.Value, m.Expression.Value))] = true
		}
	}
	return names
}

func collapse(text string) string { return strings.Join(strings.Fields(text), " ") }

// eachFiring visits the firing alerts of the engines that write to the table.
func (s alertShape) eachFiring(ctx context.Context, visit func(labels map[string]string, since string)) error {
	const view = "active_alerts"
	keys := keyColumns(s.db.Catalog(), s.table)
	if len(keys) == 0 {
		return nil
	}
	return s.db.Views.Read(ctx, view, func(rows *column.Batch) error {
		for i := range rows.Len() {
			field := func(name string) []byte { return rows.Columns[sysview.Columns(view).Index(name)].Bytes(i) }
			columns, writes := keys[string(field("engine"))]
			if !writes || len(columns) != len(s.keys) || string(field("state")) != "firing" {
				continue
			}
			values, err := s.keyValues(columns, field("key"))
			if err != nil {
				return err
			}
			values[s.metric] = string(field("metric"))
			visit(s.labels(func(place int) string { return values[place] }), string(field("since")))
		}
		return nil
	})
}

// keyColumns returns the keys of each engine that writes to output, as its source has them.
func keyColumns(objects *catalog.Catalog, output *catalog.Table) map[string]column.Schema {
	keys := map[string]column.Schema{}
	for _, e := range anomalyEngines(objects, output) {
		keys[e.Name()] = objects.TableByID(e.Source).KeyColumns(e.Definition)
	}
	return keys
}

// keyValues spells a key of tocsin.active_alerts as the output's columns do, by place.
func (s alertShape) keyValues(columns column.Schema, key []byte) (map[int]string, error) {
	var fields map[string]json.RawMessage
	if len(columns) > 0 {
		if err := json.Unmarshal(key, &fields); err != nil {
			return nil, err
		}
	}
	values := map[int]string{}
	for i, c := range columns {
		raw := fields[c.Name]
		text := string(raw)
		if text == "null" {
			continue
		}
		if c.Type.Kind != column.JSON && c.Type.Kind != column.JSONB {
			_ = json.Unmarshal(raw, &text) // what is not a string is its own text
		}
		read, written := column.NewVector(c.Type), column.NewVector(s.table.Columns[1+i].Type)
		if err := read.ParseText([]byte(text), time.UTC); err != nil {
			return nil, errors.Join(errors.New("cannot read an alert's key"), err)
		}
		if err := written.AppendCast(read, 0, 1, time.UTC); err != nil {
			return nil, err
		}
		values[1+i] = string(written.FormatText(nil, 0, time.UTC))
	}
	return values, nil
}
