package builtin

import (
	"fmt"
	"math"
	"time"

	"tocsin/sqlfront/query/calendar"
	"tocsin/sqlfront/query/value"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

func init() {
	const extractable = " for timestamp timestamptz date time interval"
	register([]entry{
		{sig: "date_trunc(text,T) T" + stamps, run: truncate, render: renderTruncate},
		{sig: "date_trunc(text,timestamptz,text) timestamptz", run: func(c *call, a []datum) datum {
			return value.Int(calendar.Truncate(unitOf(a[0], c.result), a[1].Int, cache(c, a[2].Bytes, calendar.ZoneNamed)))
		}},
		{sig: "date_trunc(text,interval) interval", run: truncateInterval},
		{sig: "date_bin(interval,T,T) T" + stamps, run: dateBin},
		{sig: "extract(text,T) numeric" + extractable, render: renderExtract, run: func(c *call, a []datum) datum {
			x, scale, known := c.field(a[0], c.types[1], a[1])
			if !known {
				return infiniteField(a[0], a[1], func(x float64) datum { return value.Number{Special: x}.Datum() })
			}
			return c.built(value.AppendDecimal(c.buffer, uint64(x), x>>63, scale))
		}},
		{sig: "date_part(text,T) float8" + extractable, run: func(c *call, a []datum) datum {
			t, d := c.types[1], a[1]
			if t == value.Date {
				t, d = value.Timestamp, value.Int(value.DateToTimestamp(d.Int))
			}
			x, scale, known := c.field(a[0], t, d)
			if !known {
				return infiniteField(a[0], d, value.Float)
			}
			return value.Float(float64(x) / math.Pow10(scale))
		}},
	})
}

func unitOf(name datum, t *value.Type) string {
	unit := column.Unit(name.Bytes)
	if unit == "" {
		value.Raise(sqlerr.InvalidParameterValue, `unit "%.100s" not recognized for type %s`, name.Bytes, t.Title)
	}
	return unit
}

func unsupportedUnit(unit string, t *value.Type) *sqlerr.Error {
	return sqlerr.New(sqlerr.FeatureNotSupported, `unit "%s" not supported for type %s`, unit, t.Title).WithHint("Use a unit that the type has.")
}

// unit is unitOf, remembered between rows.
func (c *call) unit(name datum, t *value.Type) string {
	return cache(c, name.Bytes, func(string) string { return unitOf(name, t) })
}

func truncate(c *call, a []datum) datum {
	return value.Int(calendar.Truncate(c.unit(a[0], c.result), a[1].Int, c.zoneOf(c.result)))
}

func renderTruncate(b *Builder, a []Term) Term {
	if a[0].Const == nil || a[1].Type == value.TimestampTZ && !value.IsUTC(b.Facts.Zone) {
		return Term{}
	}
	switch unit := column.Unit(a[0].Const.Bytes); unit {
	case "second", "minute", "hour", "day", "week", "month", "quarter", "year":
		return Fill(a[1].Type, "CAST(date_trunc('"+unit+"', $2) AS $T)", a...)
	}
	return Term{}
}

func truncateInterval(c *call, a []datum) datum {
	unit, span := c.unit(a[0], value.Interval), a[1]
	switch length := column.UnitLengths[unit]; {
	case unit == "quarter":
		return datum{Months: span.Months / 3 * 3}
	case length.Months != 0:
		return datum{Months: span.Months / length.Months * length.Months}
	case unit == "day":
		span.Int = 0
	case length.Micros != 0:
		span.Int -= span.Int % length.Micros
	default:
		panic(unsupportedUnit(unit, value.Interval))
	}
	return span
}

func dateBin(_ *call, a []datum) datum {
	if value.Infinite(a[1].Int) {
		return a[1]
	}
	if value.Infinite(a[2].Int) {
		value.Raise(sqlerr.DatetimeFieldOverflow, "origin out of range")
	}
	if a[0].Months != 0 {
		panic(sqlerr.New(sqlerr.FeatureNotSupported, "timestamps cannot be binned into intervals containing months or years").WithHint("Use date_trunc."))
	}
	stride := value.Add(value.Interval, value.Mul(value.Interval, int64(a[0].Days), value.Day), a[0].Int)
	if stride <= 0 {
		value.Raise(sqlerr.DatetimeFieldOverflow, "stride must be greater than zero")
	}
	return value.Int(value.CheckTimestamp(a[2].Int + value.FloorDiv(subtract(value.Interval, a[1].Int, a[2].Int), stride)*stride))
}

// fieldScale is the number of decimals in a field.
func fieldScale(unit string, t *value.Type) int {
	switch {
	case unit == "second", unit == "epoch" && t != value.Date:
		return 6
	case unit == "millisecond":
		return 3
	}
	return 0
}

// renderExtract gives a field a fixed scale, so that DuckDB can compute with it.
func renderExtract(b *Builder, a []Term) Term {
	if a[0].Const == nil || a[0].Const.Null {
		return Term{}
	}
	name := *a[0].Const
	unit := column.Unit(name.Bytes)
	scaled := b.apply("field "+name.Text(), &entry{run: func(c *call, a []datum) datum {
		x, _, known := c.field(name, c.types[0], a[0])
		if !known {
			return infiniteField(name, a[0], func(float64) datum { panic(value.Unsupported("the %s of an infinite time", unit)) })
		}
		return value.Int(x)
	}}, value.Int8, a[1])
	if unit == "epoch" && a[1].Type.Rep == value.RepTimestamp {
		scaled = Fill(value.Int8, "(CASE WHEN isfinite($1) THEN epoch_us($1) ELSE $2 END)", a[1], scaled)
	}
	t, scale := b.Cast(scaled, value.Decimal(0)), fieldScale(unit, a[1].Type)
	if scale > 0 {
		t = Fill(value.Decimal(scale), fmt.Sprintf("CAST($1 * CAST('0.%0*d' AS DECIMAL(7,%d)) AS $T)", scale, 1, scale), t)
	}
	if unit == "epoch" && scale == 6 {
		t.micros = scaled.SQL
	}
	return t
}

// infiniteField is infinite for the fields that only grow, and otherwise NULL.
func infiniteField(name, d datum, infinity func(float64) datum) datum {
	switch column.Unit(name.Bytes) {
	case "epoch", "year", "isoyear", "decade", "century", "millennium", "julian":
		return infinity(math.Copysign(math.Inf(1), float64(d.Int)))
	}
	return value.Null
}

// field returns x over 10^scale. It is not known for an infinite time.
func (c *call) field(name datum, t *value.Type, d datum) (x int64, scale int, known bool) {
	unit := c.unit(name, t)
	scale = fieldScale(unit, t)
	if t == value.Date && value.InfiniteDate(d.Int) || t.Rep == value.RepTimestamp && value.Infinite(d.Int) {
		return 0, 0, false
	}
	var ok bool
	switch {
	case unit == "epoch" && t == value.Interval:
		// A year counts as 365.25 days, and a month as 30.
		quarterDays := 1461*int64(d.Months/12) + 120*int64(d.Months%12) + 4*int64(d.Days)
		x, ok = value.Add(t, value.Mul(t, quarterDays, value.Day/4), d.Int), true
	case unit == "epoch" && t == value.Date:
		x, ok = d.Int*(value.Day/value.Second), true
	case unit == "epoch":
		x, ok = d.Int, true
	case t == value.Interval:
		x, ok = calendar.IntervalField(unit, d)
	case t == value.Time:
		x, ok = calendar.ClockField(unit, d.Int)
	case t == value.Date:
		x, ok = calendar.DateField(unit, time.Unix(d.Int*(value.Day/value.Second), 0).UTC())
	default:
		x, ok = calendar.TimestampField(unit, t, d.Int, c.zoneOf(t))
	}
	if !ok {
		panic(unsupportedUnit(unit, t))
	}
	return x, scale, true
}
