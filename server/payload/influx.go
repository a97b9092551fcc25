package payload

import (
	"strconv"

	"tocsin/server/payload/lineprotocol"
	"tocsin/storage/column"
)

// pointTime is the field that has a line's time, in microseconds.
const pointTime = "time"

func (d *Decoder) points(message []byte) error {
	p := &d.lines.points
	for p.Reset(message, d.mapping.Epoch); p.Next(); {
		from, err := d.next(), p.Err
		if err == nil && p.HasTime {
			err = d.checkPointTime(p.Micros)
		}
		if err == nil {
			d.lines.built = d.appendPoint(d.lines.built[:0], &p.Point)
			err = d.document(d.lines.built)
		}
		if err := d.endLine(p.Number(), from, err); err != nil {
			return err
		}
	}
	return nil
}

// checkPointTime refuses a line whose time was counted in another unit than the option epoch says.
func (d *Decoder) checkPointTime(micros int64) error {
	// The parser has rounded nanoseconds down, but seconds taken for them still tell their year.
	written := converter{epoch: d.mapping.Epoch, now: d.now}
	return written.checkEpoch(float64(micros)*1e3/float64(written.epoch), []byte("the timestamp"))
}

// appendPoint writes a line as an object with the members measurement, time, tags and fields, and
// then each tag and field by itself, so that it fills the column of its name. A line with no time has that of its arrival.
func (d *Decoder) appendPoint(b []byte, p *lineprotocol.Point) []byte {
	micros := p.Micros
	if !p.HasTime {
		micros = d.now.UnixMicro()
	}
	b = column.AppendJSONString(append(b, `{"measurement":`...), []byte(p.Shape.Measurement))
	b = append(b, `,"tags":{`...)
	tagsFrom := len(b)
	for i, key := range p.Shape.TagKeys {
		b = column.AppendJSONString(appendName(b, i, key), p.Tags[i])
	}
	tags := b[tagsFrom:]
	b = append(b, `},"fields":{`...)
	fieldsFrom := len(b)
	for i := range p.Fields {
		f := &p.Fields[i]
		switch b = appendName(b, i, f.Key); f.Kind {
		case lineprotocol.String:
			b = column.AppendJSONString(b, f.Text)
		default:
			b = f.AppendText(b)
		}
	}
	fields := b[fieldsFrom:]
	if b = append(b, "},"...); len(tags) > 0 {
		b = append(append(b, tags...), ',')
	}
	b = append(append(b, fields...), `,"`+pointTime+`":`...)
	return append(strconv.AppendInt(b, micros, 10), '}')
}

// appendName starts an object's ith member.
func appendName(b []byte, i int, name string) []byte {
	if i > 0 {
		b = append(b, ',')
	}
	return append(column.AppendJSONString(b, []byte(name)), ':')
}
