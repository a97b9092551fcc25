package column

import (
	"encoding/binary"
	"math"
	"slices"

	"tocsin/storage/sqlerr"
)

// binarySizes holds the length of each kind's binary form, or 0 if it varies.
var binarySizes = [len(kinds)]int{
	Bool: 1, Int2: 2, Int4: 4, Int8: 8, Float4: 4, Float8: 8,
	Date: 4, Time: 8, Timestamp: 8, TimestampTZ: 8, UUID: 16, Interval: 16, CalendarInterval: 16,
}

const jsonbVersion = 1

func badBinary(k Kind) error {
	return sqlerr.New(sqlerr.InvalidBinaryRepresentation, "incorrect binary data format").
		WithHint("The value must be in the binary form of the type %s.", k.Name())
}

// ParseBinary appends the value that has this binary form in the vector's type,
// rounded to its precision. On an error nothing is appended.
func (v *Vector) ParseBinary(data []byte) error {
	kind := v.Type.Kind
	if size := binarySizes[kind]; size != 0 && size != len(data) {
		return badBinary(kind)
	}
	switch kind {
	case Bool:
		v.AppendBool(data[0] != 0)
	case Int2:
		v.AppendInt(int64(int16(binary.BigEndian.Uint16(data))))
	case Int4:
		v.AppendInt(int64(int32(binary.BigEndian.Uint32(data))))
	case Int8:
		v.AppendInt(int64(binary.BigEndian.Uint64(data)))
	case Float4:
		v.AppendFloat(float64(math.Float32frombits(binary.BigEndian.Uint32(data))))
	case Float8:
		v.AppendFloat(math.Float64frombits(binary.BigEndian.Uint64(data)))
	case Timestamp, TimestampTZ:
		switch x := int64(binary.BigEndian.Uint64(data)); x {
		case math.MaxInt64:
			v.AppendInt(InfiniteTimestamp)
		case math.MinInt64:
			v.AppendInt(-InfiniteTimestamp)
		default:
			// Clamped, so that the sum neither overflows nor is an infinity.
			return v.addTimestamp(min(max(x, 2*firstDay*day), (lastTimestampDay+1-postgresEpoch)*day) + postgresEpoch*day)
		}
	case UUID, Bytea:
		v.AppendBytes(data)
	case Text, Varchar:
		return v.parseString(data)
	default:
		return v.parseRareBinary(data)
	}
	return nil
}

// BinarySize is the length of the kind's binary form, or 0 if it varies.
func (k Kind) BinarySize() int { return binarySizes[k] }

// ScanBinary is ParseBinary for up to n values of a kind that has a BinarySize.
// They start stride bytes apart, each with its length in four bytes. It stops
// before a NULL or a bad value, and returns how many it appended.
func (v *Vector) ScanBinary(data []byte, stride, n int) (scanned int) {
	be, kind := binary.BigEndian, v.Type.Kind
	size := kind.BinarySize()
	for scanned < n && int(be.Uint32(data[scanned*stride:])) == size {
		scanned++
	}
	data = data[4:]
	switch kind {
	case Int4:
		for i, out := 0, extend(&v.Ints, scanned); i < len(out); i++ {
			out[i] = int64(int32(be.Uint32(data[i*stride:])))
		}
	case Int8:
		for i, out := 0, extend(&v.Ints, scanned); i < len(out); i++ {
			out[i] = int64(be.Uint64(data[i*stride:]))
		}
	case Float4:
		for i, out := 0, extend(&v.Floats, scanned); i < len(out); i++ {
			out[i] = float64(math.Float32frombits(be.Uint32(data[i*stride:])))
		}
	case Float8:
		for i, out := 0, extend(&v.Floats, scanned); i < len(out); i++ {
			out[i] = math.Float64frombits(be.Uint64(data[i*stride:]))
		}
	case Timestamp, TimestampTZ:
		for i, out := 0, extend(&v.Ints, scanned); i < len(out); i++ {
			x := int64(be.Uint64(data[i*stride:]))
			if x < (firstDay-postgresEpoch)*day || x > (lastTimestampDay-postgresEpoch)*day {
				v.Truncate(v.Len() - scanned + i)
				return i
			}
			out[i] = roundMicros(x, v.Type.Precision) + postgresEpoch*day
		}
	default:
		for i := range scanned {
			if v.ParseBinary(data[i*stride:][:size]) != nil {
				return i
			}
		}
	}
	return scanned
}

// extend adds n places to a slice, and returns them.
func extend[T any](s *[]T, n int) []T {
	*s = slices.Grow(*s, n)[:len(*s)+n]
	return (*s)[len(*s)-n:]
}

func (v *Vector) parseRareBinary(data []byte) error {
	switch v.Type.Kind {
	case Date:
		switch x := int64(int32(binary.BigEndian.Uint32(data))); {
		case x == math.MaxInt32:
			v.AppendInt(InfiniteDate)
		case x == math.MinInt32:
			v.AppendInt(-InfiniteDate)
		case x+postgresEpoch < firstDay || x+postgresEpoch > lastDate:
			return sqlerr.New(sqlerr.DatetimeFieldOverflow, "date out of range")
		default:
			v.AppendInt(x + postgresEpoch)
		}
	case Time:
		x := int64(binary.BigEndian.Uint64(data))
		if x < 0 || x > day {
			return sqlerr.New(sqlerr.DatetimeFieldOverflow, "time out of range")
		}
		v.AppendInt(roundMicros(x, v.Type.Precision))
	case Interval:
		micros, days := int64(binary.BigEndian.Uint64(data)), int64(int32(binary.BigEndian.Uint32(data[8:])))
		if binary.BigEndian.Uint32(data[12:]) != 0 {
			return noMonths()
		}
		if total := days + micros/day; max(total, -total) > lastTimestampDay {
			return sqlerr.New(sqlerr.DatetimeFieldOverflow, "interval out of range")
		}
		v.AppendInt(micros + days*day)
	case CalendarInterval:
		be := binary.BigEndian
		v.AppendParts(IntervalParts{Micros: int64(be.Uint64(data)), Days: int32(be.Uint32(data[8:])), Months: int32(be.Uint32(data[12:]))})
	case Numeric:
		text, err := NumericText(make([]byte, 0, 64), data)
		if err != nil {
			return err
		}
		return v.parseNumeric(text)
	case JSONB:
		if len(data) == 0 || data[0] != jsonbVersion {
			return badBinary(JSONB)
		}
		return v.parseJSON(data[1:])
	case JSON:
		return v.parseJSON(data)
	}
	return nil
}

// FormatBinary appends the binary form of value i, which is not NULL.
func (v *Vector) FormatBinary(b []byte, i int) []byte {
	be := binary.BigEndian
	switch v.Type.Kind {
	case Bool:
		return append(b, byte(v.Ints[i]))
	case Int2:
		return be.AppendUint16(b, uint16(v.Ints[i]))
	case Int4:
		return be.AppendUint32(b, uint32(v.Ints[i]))
	case Int8, Time:
		return be.AppendUint64(b, uint64(v.Ints[i]))
	case Float4:
		return be.AppendUint32(b, math.Float32bits(float32(v.Floats[i])))
	case Float8:
		return be.AppendUint64(b, math.Float64bits(v.Floats[i]))
	case Numeric:
		return NumericBinary(b, v.appendNumeric(make([]byte, 0, 48), i))
	case Date:
		return be.AppendUint32(b, uint32(rebase(v.Ints[i], InfiniteDate, postgresEpoch)))
	case Timestamp, TimestampTZ:
		return be.AppendUint64(b, uint64(rebase(v.Ints[i], InfiniteTimestamp, postgresEpoch*day)))
	case Interval:
		return be.AppendUint32(be.AppendUint32(be.AppendUint64(b, uint64(v.Ints[i]%day)), uint32(v.Ints[i]/day)), 0)
	case CalendarInterval:
		d := v.Parts(i)
		return be.AppendUint32(be.AppendUint32(be.AppendUint64(b, uint64(d.Micros)), uint32(d.Days)), uint32(d.Months))
	case JSONB:
		b = append(b, jsonbVersion)
	}
	return append(b, v.Bytes(i)...)
}

// rebase counts x from PostgreSQL's epoch, where -infinity is the lowest integer.
func rebase(x, infinity, epoch int64) int64 {
	switch x {
	case infinity:
		return x
	case -infinity:
		return x - 1
	}
	return x - epoch
}
