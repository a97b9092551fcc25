package sparkplug

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"tocsin/storage/column"
)

// The numbers of the fields of Sparkplug B's messages that are read here.
const (
	payloadTimestamp, payloadMetrics, payloadSeq = 1, 2, 3

	metricName, metricAlias, metricTimestamp, metricType        = 1, 2, 3, 4
	metricHistorical, metricNull, metricProperties              = 5, 7, 9
	metricInt, metricLong, metricFloat, metricDouble            = 10, 11, 12, 13
	metricBoolean, metricString, metricTemplate, metricLastKind = 14, 15, 18, 19

	propertyKeys, propertyValues, propertyInt, propertyLong = 1, 2, 3, 4

	templateMetrics, templateDefinition = 2, 5
)

// The data types that matter here. The signed integers are those from typeInt8 to typeInt64, each twice as wide as the last.
const (
	typeInt8, typeInt64 = 1, 4
	typeBoolean         = 11
)

const (
	// goodQuality is what a metric has unless it says otherwise.
	goodQuality = 192
	// maxNesting bounds templates within templates, and maxName their members' whole names.
	maxNesting, maxName = 16, 1024
)

var errMalformed = errors.New("it is not a Sparkplug B payload")

// eachField calls visit for each field of a protobuf message, with its number or its bytes.
func eachField(message []byte, visit func(field protowire.Number, x uint64, b []byte) error) error {
	for len(message) > 0 {
		field, kind, n := protowire.ConsumeTag(message)
		if n < 0 {
			return errMalformed
		}
		var x uint64
		var b []byte
		switch message = message[n:]; kind {
		case protowire.VarintType:
			x, n = protowire.ConsumeVarint(message)
		case protowire.Fixed64Type:
			x, n = protowire.ConsumeFixed64(message)
		case protowire.Fixed32Type:
			var bits uint32
			bits, n = protowire.ConsumeFixed32(message)
			x = uint64(bits)
		case protowire.BytesType:
			b, n = protowire.ConsumeBytes(message)
		default:
			n = -1
		}
		if n < 0 {
			return errMalformed
		}
		if err := visit(field, x, b); err != nil {
			return err
		}
		message = message[n:]
	}
	return nil
}

// optional is a number that a message may leave out.
type optional struct {
	value uint64
	given bool
}

// payload is a message whose metrics have not been read yet.
type payload struct {
	timestamp, seq optional
	metrics        [][]byte
}

func readPayload(message []byte) (p payload, err error) {
	err = eachField(message, func(field protowire.Number, x uint64, b []byte) error {
		switch field {
		case payloadTimestamp:
			p.timestamp = optional{x, true}
		case payloadMetrics:
			p.metrics = append(p.metrics, b)
		case payloadSeq:
			p.seq = optional{x, true}
		}
		return nil
	})
	return p, err
}

type metric struct {
	name             string
	alias, timestamp optional
	dataType         uint64
	historical       bool
	quality          int64
	// kind is the number of the field that has the value, or 0 for NULL. That is in number or in bytes.
	kind   protowire.Number
	number uint64
	bytes  []byte
}

// readMetric takes the time, the quality and so on from m where the message has none.
func readMetric(message []byte, m metric) (metric, error) {
	null := false
	err := eachField(message, func(field protowire.Number, x uint64, b []byte) (err error) {
		switch {
		case field == metricName:
			m.name = string(b)
		case field == metricAlias:
			m.alias = optional{x, true}
		case field == metricTimestamp:
			m.timestamp = optional{x, true}
		case field == metricType:
			m.dataType = x
		case field == metricHistorical:
			m.historical = x != 0
		case field == metricNull:
			null = x != 0
		case field == metricProperties:
			m.quality, err = readQuality(b, m.quality)
		case field >= metricInt && field <= metricLastKind:
			m.kind, m.number, m.bytes = field, x, b
		}
		return err
	})
	if null {
		m.kind = 0
	}
	return m, err
}

// readQuality returns the property Quality, or else usual.
func readQuality(properties []byte, usual int64) (quality int64, err error) {
	place, keys, quality := -1, 0, usual
	var values [][]byte
	err = eachField(properties, func(field protowire.Number, _ uint64, b []byte) error {
		switch field {
		case propertyKeys:
			if string(b) == "Quality" {
				place = keys
			}
			keys++
		case propertyValues:
			values = append(values, b)
		}
		return nil
	})
	if err != nil || place < 0 || place >= len(values) {
		return usual, err
	}
	err = eachField(values[place], func(field protowire.Number, x uint64, _ []byte) error {
		if field == propertyInt || field == propertyLong {
			quality = int64(int32(x))
		}
		return nil
	})
	return quality, err
}

// members returns the metrics of a template's instance. A definition has none.
func (m metric) members() (metrics [][]byte, err error) {
	definition := false
	err = eachField(m.bytes, func(field protowire.Number, x uint64, b []byte) error {
		if field == templateMetrics {
			metrics = append(metrics, b)
		}
		definition = definition || field == templateDefinition && x != 0
		return nil
	})
	if definition {
		return nil, err
	}
	return metrics, err
}

// scalar reports whether a row can hold the value.
func (m metric) scalar() bool { return m.kind <= metricString }

// appendValue appends the members value and text of a JSON object.
func (m metric) appendValue(b []byte) ([]byte, error) {
	b = append(b, `"value":`...)
	switch m.kind {
	case metricString:
		return column.AppendJSONString(append(b, `null,"text":`...), m.bytes), nil
	case metricInt, metricLong:
		// Only the data type tells a negative number from a large one.
		if m.dataType == 0 && (m.kind == metricInt && int32(m.number) < 0 || int64(m.number) < 0) {
			return nil, fmt.Errorf("no birth has told the type of %q", m.name)
		}
		b = m.appendInteger(b)
	case metricBoolean:
		b = strconv.AppendUint(b, min(m.number, 1), 10)
	case metricFloat:
		b = appendFloat(b, float64(math.Float32frombits(uint32(m.number))), 32)
	case metricDouble:
		b = appendFloat(b, math.Float64frombits(m.number), 64)
	default:
		b = append(b, "null"...)
	}
	return append(b, `,"text":null`...), nil
}

func (m metric) appendInteger(b []byte) []byte {
	if m.dataType >= typeInt8 && m.dataType <= typeInt64 {
		unused := 64 - 8<<(m.dataType-typeInt8)
		return strconv.AppendInt(b, int64(m.number)<<unused>>unused, 10)
	}
	if m.kind == metricInt {
		m.number = uint64(uint32(m.number))
	}
	return strconv.AppendUint(b, m.number, 10)
}

func appendFloat(b []byte, x float64, bits int) []byte {
	if math.IsInf(x, 0) {
		return strconv.AppendQuote(b, strconv.FormatFloat(x, 'g', -1, bits))
	}
	return strconv.AppendFloat(b, x, 'g', -1, bits)
}

// rebirthCommand is the payload of an NCMD that asks for a rebirth.
func rebirthCommand(millis int64) []byte {
	number := func(b []byte, field protowire.Number, x uint64) []byte {
		return protowire.AppendVarint(protowire.AppendTag(b, field, protowire.VarintType), x)
	}
	m := protowire.AppendString(protowire.AppendTag(nil, metricName, protowire.BytesType), "Node Control/Rebirth")
	m = number(number(number(m, metricTimestamp, uint64(millis)), metricType, typeBoolean), metricBoolean, 1)
	return protowire.AppendBytes(protowire.AppendTag(number(nil, payloadTimestamp, uint64(millis)), payloadMetrics, protowire.BytesType), m)
}
