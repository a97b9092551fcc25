// Package remotewrite reads the messages of Prometheus remote write 1.0, without allocating for
// a series that it has seen. It knows nothing of HTTP, of compression or of tables.
package remotewrite

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// The fields that are read. Metadata and exemplars are passed over.
const (
	requestSeries protowire.Number = 1

	seriesLabel     protowire.Number = 1
	seriesSample    protowire.Number = 2
	seriesHistogram protowire.Number = 4

	labelName  protowire.Number = 1
	labelValue protowire.Number = 2

	sampleValue protowire.Number = 1
	sampleTime  protowire.Number = 2
)

// staleMarker is the NaN that says that a series has ended.
const staleMarker = 0x7ff0000000000002

// The years 1 to 9999, in milliseconds since 1970.
const firstTime, lastTime = -62135596800000, 253402300799999

func malformed() error {
	return sqlerr.New(sqlerr.InvalidBinaryRepresentation, "the body is not a WriteRequest of remote write 1.0").
		WithHint("Send it as Prometheus does: in protobuf, packed in Snappy's block format.")
}

// Columns are those of the rows.
var Columns = column.SchemaOf("ts", column.TimestampTZ, "name", column.Text, "labels", column.JSONB, "value", column.Float8)

// Decoder reads one message. Its exported fields must be set. It belongs to one goroutine.
type Decoder struct {
	// Rest is the part of the message that has not been read.
	Rest  []byte
	Cache *Cache
	// Reject is told of a series, or of the part of one, that gives no rows. An error from it ends Fill.
	Reject func(series []byte, reason error) error

	labels labelReader
	// samples is the rest of a series that did not fit in the last batch.
	samples []byte
	// series is the last one that was read, or nil.
	series *series
}

// field cuts the first field off a message. The content of a varint or a fixed number is its own bytes.
func field(message []byte) (number protowire.Number, kind protowire.Type, content, rest []byte, ok bool) {
	// Nearly every field has a short tag and length.
	if len(message) >= 2 && message[0] < 0x80 && protowire.Type(message[0]&7) == protowire.BytesType && message[1] < 0x80 {
		if end := 2 + int(message[1]); end <= len(message) {
			return protowire.Number(message[0] >> 3), protowire.BytesType, message[2:end], message[end:], true
		}
	}
	number, kind, n := protowire.ConsumeTag(message)
	if n < 0 || kind == protowire.StartGroupType {
		return 0, 0, nil, nil, false
	}
	message = message[n:]
	if kind == protowire.BytesType {
		content, n = protowire.ConsumeBytes(message)
	} else {
		n = protowire.ConsumeFieldValue(number, kind, message)
		content = message[:max(0, n)]
	}
	return number, kind, content, message[max(0, n):], n >= 0
}

// Fill appends rows to a batch of Columns, until that is full, has most rows, or the message has ended.
func (d *Decoder) Fill(rows *column.Batch, most int) (more bool, err error) {
	times, names, labels, values := rows.Columns[0], rows.Columns[1], rows.Columns[2], rows.Columns[3]
	for len(times.Ints) < most && len(labels.Data)+len(names.Data) < column.BatchBytes {
		if len(d.samples) == 0 {
			if len(d.Rest) == 0 {
				return false, nil
			}
			if err := d.nextSeries(); err != nil {
				return false, err
			}
			continue
		}
		number, _, sample, rest, _ := field(d.samples) // nextSeries has checked it
		d.samples = rest
		if number != seriesSample {
			continue
		}
		bits, millis, ok := readSample(sample)
		if !ok {
			return false, malformed()
		}
		if millis < firstTime || millis > lastTime {
			if err := d.Reject(d.series.text(), fmt.Errorf("the timestamp %d is outside the years 1 to 9999", millis)); err != nil {
				return false, err
			}
			continue
		}
		times.AppendInt(millis * 1000)
		names.AppendString(d.series.name)
		labels.AppendString(d.series.labels)
		if bits == staleMarker {
			values.AppendNull()
		} else {
			values.AppendFloat(math.Float64frombits(bits))
		}
	}
	return true, nil
}

var errHistogram = errors.New("native histograms are not supported; leave out send_native_histograms")

// nextSeries reads the next field of the request, and if it is a series sets series and samples.
func (d *Decoder) nextSeries() error {
	number, kind, message, rest, ok := field(d.Rest)
	d.Rest = rest
	if !ok || number == requestSeries && kind != protowire.BytesType {
		return malformed()
	} else if number != requestSeries {
		return nil
	}
	expected := d.expected(message)
	labelBytes, histogram := len(expected.sent), false
	var samples []byte
	for rest := message[labelBytes:]; len(rest) > 0; {
		from := rest
		number, kind, _, rest, ok = field(rest)
		switch {
		case !ok || number <= seriesSample && kind != protowire.BytesType:
			return malformed()
		case number == seriesLabel:
			labelBytes = len(message) - len(rest)
		case number == seriesSample && samples == nil:
			samples = from
		case number == seriesHistogram:
			histogram = true
		}
	}
	if labelBytes > 0 && labelBytes == len(expected.sent) {
		d.series = expected
	} else if known, err := d.lookUp(message[:labelBytes]); !known {
		return err
	}
	d.samples = samples
	if histogram {
		return d.Reject(d.series.text(), errHistogram)
	}
	return nil
}

// expected returns the series that came after the last one before, if message starts with its labels, or else one with none.
func (d *Decoder) expected(message []byte) *series {
	if d.series != nil {
		if next := d.series.next.Load(); next != nil && len(message) >= len(next.sent) && string(message[:len(next.sent)]) == next.sent {
			return next
		}
	}
	return forgotten
}

// lookUp sets series, or rejects the labels.
func (d *Decoder) lookUp(sent []byte) (known bool, err error) {
	found, err := d.Cache.find(sent, &d.labels)
	if sqlerr.Is(err, sqlerr.InvalidBinaryRepresentation) {
		return false, err
	} else if err != nil {
		return false, d.Reject(sent, err)
	}
	if d.series != nil && found.plain {
		d.series.follow(found)
	}
	d.series = found
	return true, nil
}

func readSample(message []byte) (bits uint64, millis int64, ok bool) {
	for len(message) > 0 {
		number, kind, n := protowire.ConsumeTag(message)
		if n < 0 {
			return 0, 0, false
		}
		switch rest := message[n:]; {
		case number == sampleValue && kind == protowire.Fixed64Type && len(rest) >= 8:
			bits, message = binary.LittleEndian.Uint64(rest), rest[8:]
		case number == sampleTime && kind == protowire.VarintType:
			x, n := protowire.ConsumeVarint(rest)
			if n < 0 {
				return 0, 0, false
			}
			millis, message = int64(x), rest[n:]
		default:
			_, _, _, message, ok = field(message)
			if !ok || number <= sampleTime {
				return 0, 0, false
			}
		}
	}
	return bits, millis, true
}
