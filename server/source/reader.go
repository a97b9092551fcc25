package source

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"tocsin/engine/catalog"
	"tocsin/server/connector"
	"tocsin/server/connector/mqtt"
	"tocsin/server/payload"
	"tocsin/server/payload/sparkplug"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// message is what a source takes in. size is the length of a payload of which only the start was kept.
type message struct {
	topic, payload []byte
	size           int
}

// reader turns a source's messages into rows, as its definition says. It stores nothing.
type reader struct {
	stream  string
	mapping payload.Mapping
	limit   int
	// pattern is nil unless messages have topics, and host unless they are Sparkplug's.
	pattern *mqtt.Pattern
	host    *sparkplug.Host

	// decoder was made for this table with these engines on it.
	objects *catalog.Catalog
	table   *catalog.Table
	engines []*catalog.Engine
	decoder *payload.Decoder

	now    time.Time
	levels [][]byte
	// toldCompound is set once it has been said that some of Sparkplug's metrics give no rows.
	toldCompound bool
}

const sparkplugFormat = "sparkplug"

var formats = map[string]payload.Format{"json": payload.JSON, "value": payload.Value, "csv": payload.CSV, "influx": payload.Influx, sparkplugFormat: payload.JSONLines}

// newReader reads the clauses and options that every source has. fromTopic has the places of pattern's columns.
func newReader(d *connector.Definition, pattern *mqtt.Pattern, fromTopic []int) *reader {
	j := d.Job
	r := &reader{stream: j.Stream, pattern: pattern, mapping: payload.Mapping{Rows: j.Rows, Columns: j.Columns, Where: j.Where, FromTopic: fromTopic}}
	m := &r.mapping
	m.Epoch = payload.Epochs[d.Choice("epoch", "", "s", "ms", "us", "ns")]
	r.limit = int(d.Quantity("max_message", column.ParseBytes, 1<<20, 1<<10, 16<<20, "'1kB' to '16MB'"))
	format := d.Choice("format", "json", "value", "csv", "influx", sparkplugFormat)
	m.Format, m.NullOnError = formats[format], d.Choice("on_error", "reject", "null") == "null"
	m.Delimiter, m.Zone = readDelimiter(d, m.Format), readZone(d)
	if format == sparkplugFormat {
		r.useSparkplug(d)
	}
	if err := r.prepare(d.Catalog); err != nil {
		d.Fail(sqlerr.From(err))
	}
	return r
}

func readDelimiter(d *connector.Definition, format payload.Format) rune {
	text := strings.ReplaceAll(d.Text("delimiter"), `\t`, "\t")
	delimiter, size := utf8.DecodeRuneInString(text)
	switch {
	case text == "":
		return 0
	case format != payload.CSV:
		d.Refuse("delimiter", "is only for CSV", "Add format = 'csv'.")
	case size < len(text) || strings.ContainsAny(text, "\"\r\n\uFFFD"):
		d.Refuse("delimiter", "must be one character, and not a quote or a line's end", `For example: delimiter = ';', or '\t' for a tab.`)
	}
	return delimiter
}

func readZone(d *connector.Definition) *time.Location {
	name := d.Text("time_zone")
	if name == "" {
		return nil
	}
	zone, err := column.OptionZone(name)
	if err != nil {
		d.Refuse("time_zone", "names no time zone", sqlerr.From(err).Hint)
	}
	return zone
}

func (r *reader) useSparkplug(d *connector.Definition) {
	switch {
	case r.pattern == nil:
		d.Refuse("format", "can be 'sparkplug' only with MQTT", "Sparkplug's messages mean nothing without their topics.")
	case r.pattern.Shared():
		d.Refuse("topic", "cannot be shared with Sparkplug", "A source must see all of a node's messages. Give each source a group: topic = 'spBv1.0/plant/#'.")
	case r.mapping.Rows.Given() || r.mapping.Epoch != 0:
		d.Refuse("format", "leaves no use for ROWS or epoch", "With Sparkplug each metric is a row, and times are in milliseconds.")
	}
	r.mapping.Epoch, r.mapping.TimeField = time.Millisecond, sparkplug.TimeField
	r.host, _ = sparkplug.Load(nil) // nothing is always readable
}

// prepare makes a new decoder if the table or its engines have changed.
func (r *reader) prepare(objects *catalog.Catalog) (err error) {
	if objects == r.objects {
		return nil
	}
	t := objects.Tables[r.stream]
	if t == nil {
		return sqlerr.New(sqlerr.UndefinedTable, "table %q was dropped", r.stream)
	}
	engines := slices.DeleteFunc(catalog.ByName(objects.Engines), func(e *catalog.Engine) bool { return e.Source != t.ID })
	if t != r.table || !slices.Equal(engines, r.engines) {
		decoder, err := payload.New(r.mapping, objects, t)
		if err != nil {
			return err
		}
		r.decoder = decoder
	}
	r.objects, r.table, r.engines = objects, t, engines
	return nil
}

// begin starts a transaction's messages.
func (r *reader) begin(objects *catalog.Catalog, now time.Time, defaults payload.Defaults) error {
	if err := r.prepare(objects); err != nil {
		return err
	}
	r.now = now
	r.decoder.Begin(now, defaults)
	return nil
}

var errOtherTopic = sqlerr.New(sqlerr.InvalidParameterValue, "the topic is not the source's; an earlier user of its client_id subscribed to it")

// read appends a message's rows. The outcome is valid until the next call.
func (r *reader) read(rows *column.Batch, m message) *payload.Outcome {
	if r.pattern != nil {
		var matches bool
		if r.levels, matches = r.pattern.Match(r.levels[:0], m.topic); !matches {
			return &payload.Outcome{Rejected: errOtherTopic}
		}
	}
	if m.size > r.limit {
		tooLarge := sqlerr.New(sqlerr.ProgramLimitExceeded, "the message has %d bytes, and max_message is %d", m.size, r.limit)
		return r.decoder.Refuse(rows, tooLarge.WithHint("Send less at a time, or raise the source's option."), r.levels)
	}
	if r.host == nil {
		return r.decoder.Decode(rows, m.payload, r.levels)
	}
	result, err := r.host.Read(string(m.topic), m.payload, r.now)
	if err != nil {
		return r.decoder.Refuse(rows, err, r.levels)
	}
	outcome := r.decoder.Decode(rows, result.Readings, r.levels)
	if result.Unread != nil && outcome.Rejected == nil {
		outcome.Misfits = append(outcome.Misfits, payload.Misfit{Reason: result.Unread})
	}
	if result.Compound != "" && !r.toldCompound {
		r.toldCompound = true
		outcome.Advice = fmt.Sprintf("metrics such as %q give no rows, since they are data sets, arrays or files", column.Excerpt([]byte(result.Compound)))
	}
	return outcome
}

// describe says what a misfit has cost.
func describe(m payload.Misfit) error {
	if m.Nulled != "" {
		return fmt.Errorf("%w; stored as NULL", m.Reason)
	}
	return m.Reason
}
