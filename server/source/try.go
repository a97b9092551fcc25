package source

import (
	"bytes"
	"time"

	"tocsin/engine/catalog"
	"tocsin/engine/jobs"
	"tocsin/server/connector"
	"tocsin/server/payload"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// Try implements jobs.Trier.
func (r *Runner) Try(j *catalog.Job, position []byte, sample *jobs.Sample) (*column.Rows, []sqlerr.Notice, error) {
	d, err := r.Define(j)
	if err != nil {
		return nil, nil, err
	}
	rows := &column.Rows{Columns: d.Table.Columns}
	if sample == nil {
		return rows, nil, nil
	}
	reader, m, err := prepareTry(d, position, sample)
	if err == nil {
		now := r.DB.Now()
		err = reader.begin(d.Catalog, now, trialDefaults(now))
	}
	if err != nil {
		return nil, nil, err
	}
	batch := column.NewBatch(d.Table.Columns)
	outcome := reader.read(batch, m)
	if outcome.Rejected == errOtherTopic { //nolint:errorlint // It is never wrapped.
		return nil, nil, sqlerr.New(sqlerr.InvalidParameterValue, "the source does not subscribe to this topic").
			WithHint("It subscribes to %s.", reader.pattern.Filter())
	} else if outcome.Rejected != nil {
		refusal := *sqlerr.From(outcome.Rejected)
		if refusal.Message = "the message would be rejected: " + refusal.Message; outcome.Advice != "" {
			refusal.Hint = outcome.Advice
		}
		return nil, nil, &refusal
	}
	var notices []sqlerr.Notice
	for _, misfit := range outcome.Misfits {
		notices = append(notices, sqlerr.Warningf("%v", describe(misfit)))
	}
	if outcome.Advice != "" {
		notices = append(notices, sqlerr.Warningf("%s", outcome.Advice))
	}
	if outcome.Dropped > 0 {
		notices = append(notices, sqlerr.Noticef("rows that WHERE drops: %d", outcome.Dropped))
	}
	rows.Batches = []*column.Batch{batch}
	return rows, notices, nil
}

// trialDefaults gives 0 in the place of a sequence's next value, which it must not use up.
func trialDefaults(now time.Time) payload.Defaults {
	return func(v *column.Vector, c column.Column, n int) error {
		if c.Default != nil && c.Default.Sequence != 0 {
			c.Default = &column.Default{Literal: "0"}
		}
		return v.AppendDefault(c, n, now, time.UTC)
	}
}

func prepareTry(d *connector.Definition, position []byte, sample *jobs.Sample) (_ *reader, m message, err error) {
	m = message{topic: sample.Topic, payload: sample.Payload, size: len(sample.Payload)}
	if d.Job.Connector != mqttProtocol {
		return newReader(d, nil, nil), m, nil
	}
	s := readMQTTSource(d)
	switch {
	case m.topic != nil:
	case len(s.pattern.Names) > 0 || s.host != nil:
		return nil, m, sqlerr.New(sqlerr.InvalidParameterValue, "this source needs the message's topic").
			WithHint("Give one that matches %s as the third argument.", s.pattern.Filter())
	default:
		s.pattern = nil
	}
	if s.host == nil {
		return s.reader, m, nil
	}
	if _, err := s.restore(position); err != nil {
		return nil, m, err
	}
	v := column.NewVector(column.Of(column.Bytea))
	if !bytes.HasPrefix(m.payload, []byte(`\x`)) || v.ParseText(m.payload, nil) != nil {
		return nil, m, sqlerr.New(sqlerr.InvalidParameterValue, "a Sparkplug payload is binary").
			WithHint(`Write it in hexadecimal, as in '\x08a0', which is how tocsin.rejected shows it.`)
	}
	m.payload, m.size = v.Bytes(0), len(v.Bytes(0))
	return s.reader, m, nil
}
