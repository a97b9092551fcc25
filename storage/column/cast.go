package column

import (
	"math"
	"strconv"
	"time"

	"tocsin/storage/sqlerr"
)

func isSpan(k Kind) bool { return k == Time || k == Interval || k == CalendarInterval }

func isNumber(k Kind) bool { return k >= Int2 && k <= Numeric }

// Assignable reports whether PostgreSQL casts a value of one kind without being
// asked to when it is stored in a column of another.
func Assignable(from, to Kind) bool {
	switch {
	case from == to, to.IsText(), isNumber(from) && isNumber(to):
		return true
	case from == Date:
		return to.IsTimestamp()
	case from.IsTimestamp():
		return to.IsTimestamp() || to == Date || to == Time
	}
	return from == JSON && to == JSONB || from == JSONB && to == JSON || isSpan(from) && isSpan(to)
}

func cannotCast(from, to Kind) error {
	return sqlerr.New(sqlerr.DatatypeMismatch, "a value of type %s cannot be stored as type %s", from.Name(), to.Name()).
		WithHint("You will need to rewrite or cast the expression.")
}

func outOfRange(k Kind) error {
	return sqlerr.New(sqlerr.NumericValueOutOfRange, "%s out of range", k.Name())
}

// AppendCast appends values [from, to) of src by PostgreSQL's assignment cast.
// On an error, the values before the bad one have been appended.
func (v *Vector) AppendCast(src *Vector, from, to int, zone *time.Location) error {
	if v.Type == src.Type {
		v.AppendRange(src, from, to)
		return nil
	}
	assignable := Assignable(src.Type.Kind, v.Type.Kind)
	for i := from; i < to; i++ {
		if src.IsNull(i) {
			v.AppendNull()
		} else if !assignable {
			return cannotCast(src.Type.Kind, v.Type.Kind)
		} else if err := v.appendCast(src, i, zone); err != nil {
			return err
		}
	}
	return nil
}

func (v *Vector) appendCast(src *Vector, i int, zone *time.Location) error {
	switch from, to := src.Type.Kind, v.Type.Kind; {
	case from == Bool && to.IsText():
		return v.parseString([]byte(strconv.FormatBool(src.Ints[i] != 0)))
	case from.IsText() || from == JSON || from == JSONB:
		return v.ParseText(src.Bytes(i), zone)
	case to.IsText():
		return v.parseString(src.FormatText(make([]byte, 0, 64), i, zone))
	case from.IsInteger():
		return v.appendIntCast(src.Ints[i])
	case from.Class() == FloatClass:
		return v.appendFloatCast(src.Floats[i], from)
	case from == Numeric:
		return v.ParseNumber(src.appendNumeric(make([]byte, 0, 48), i))
	case from == Date && to != Date || from.IsTimestamp():
		return v.appendMomentCast(src.Ints[i], from, zone)
	case from == CalendarInterval && to == Interval:
		v.AppendInt(src.Parts(i).Duration())
	case from == CalendarInterval:
		return v.appendCast(&Vector{Type: Of(Interval), Ints: []int64{src.Parts(i).Micros}}, 0, zone)
	case to == CalendarInterval:
		v.AppendParts(IntervalParts{Micros: src.Ints[i]})
	case to == Time:
		x := src.Ints[i]
		if from == Interval {
			x -= floorDiv(x, day) * day
		}
		v.AppendInt(roundMicros(x, v.Type.Precision))
	default:
		v.AppendValue(src, i)
	}
	return nil
}

func (v *Vector) appendIntCast(x int64) error {
	switch kind := v.Type.Kind; {
	case kind == Float4:
		v.AppendFloat(float64(float32(x)))
	case kind == Float8:
		v.AppendFloat(float64(x))
	case kind == Numeric:
		return v.parseNumeric(strconv.AppendInt(make([]byte, 0, 24), x, 10))
	case !fits(kind, x):
		return outOfRange(kind)
	default:
		v.AppendInt(x)
	}
	return nil
}

func (v *Vector) appendFloatCast(x float64, from Kind) error {
	switch v.Type.Kind {
	case Float8:
		v.AppendFloat(x)
	case Float4:
		single := float64(float32(x))
		if math.IsInf(single, 0) && !math.IsInf(x, 0) {
			return sqlerr.New(sqlerr.NumericValueOutOfRange, "value out of range: overflow")
		}
		if single == 0 && x != 0 {
			return sqlerr.New(sqlerr.NumericValueOutOfRange, "value out of range: underflow")
		}
		v.AppendFloat(single)
	case Numeric:
		digits := 15 // those that always survive the trip through a float
		if from == Float4 {
			digits = 6
		}
		return v.parseNumeric(strconv.AppendFloat(make([]byte, 0, 32), x, 'e', digits-1, 64))
	default:
		if x = math.RoundToEven(x); x >= -(1<<63) && x < 1<<63 {
			return v.appendIntCast(int64(x))
		}
		return outOfRange(v.Type.Kind)
	}
	return nil
}

func (v *Vector) appendMomentCast(x int64, from Kind, zone *time.Location) error {
	to := v.Type.Kind
	if from == Date {
		switch {
		case x == InfiniteDate || x == -InfiniteDate:
			x = x / InfiniteDate * InfiniteTimestamp
		case x > lastTimestampDay:
			return sqlerr.New(sqlerr.DatetimeFieldOverflow, "date out of range for timestamp")
		default:
			x *= day
		}
	}
	switch {
	case isInfinite(x):
	case from == TimestampTZ && to != TimestampTZ:
		x += zoneOffset(x, zone)
	case from != TimestampTZ && to == TimestampTZ:
		x = localInstant(x, zone)
	}
	switch {
	case to.IsTimestamp():
		return v.addTimestamp(x)
	case to == Date && isInfinite(x):
		v.AppendInt(x / InfiniteTimestamp * InfiniteDate)
	case to == Date:
		v.AppendInt(floorDiv(x, day))
	case isInfinite(x):
		v.AppendNull()
	default:
		v.AppendInt(roundMicros(x-floorDiv(x, day)*day, v.Type.Precision))
	}
	return nil
}
