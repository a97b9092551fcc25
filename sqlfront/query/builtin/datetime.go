package builtin

import (
	"math"
	"strings"
	"time"

	"tocsin/sqlfront/query/calendar"
	"tocsin/sqlfront/query/value"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

const stamps = " for timestamp timestamptz"

func init() {
	register([]entry{
		{sig: "now|transaction_timestamp() timestamptz", run: func(c *call, _ []datum) datum { return value.Int(c.builder.Facts.Transaction.UnixMicro()) }},
		{sig: "statement_timestamp() timestamptz", run: func(c *call, _ []datum) datum { return value.Int(c.builder.Facts.Statement.UnixMicro()) }},
		{sig: "clock_timestamp() timestamptz", flags: volatile, run: func(*call, []datum) datum { return value.Int(time.Now().UnixMicro()) }},

		{sig: "+(T,interval) T" + stamps, run: shift(0, 1)}, {sig: "+(interval,T) T" + stamps, run: shift(1, 1)}, {sig: "-(T,interval) T" + stamps, run: shift(0, -1)},
		{sig: "+(date,interval) timestamp", run: shift(0, 1)}, {sig: "+(interval,date) timestamp", run: shift(1, 1)}, {sig: "-(date,interval) timestamp", run: shift(0, -1)},
		{sig: "+(date,time) timestamp", run: shift(0, 1)}, {sig: "+(time,date) timestamp", run: shift(1, 1)},
		{sig: "+(time,interval) time", run: shift(0, 1)}, {sig: "+(interval,time) time", run: shift(1, 1)}, {sig: "-(time,interval) time", run: shift(0, -1)},
		{sig: "+(date,int4) date", run: addDays(0, 1)}, {sig: "+(int4,date) date", run: addDays(1, 1)}, {sig: "-(date,int4) date", run: addDays(0, -1)},
		{sig: "-(date,date) int4", run: func(_ *call, a []datum) datum {
			if value.InfiniteDate(a[0].Int) || value.InfiniteDate(a[1].Int) {
				value.Raise(sqlerr.DatetimeFieldOverflow, "cannot subtract infinite dates")
			}
			return value.Int(a[0].Int - a[1].Int)
		}},
		{sig: "-(time,time) interval", run: func(_ *call, a []datum) datum { return value.Int(a[0].Int - a[1].Int) }},
		{sig: "-(T,T) interval" + stamps, run: func(_ *call, a []datum) datum {
			checkFinite(a)
			micros := subtract(value.Interval, a[0].Int, a[1].Int)
			return value.MakeInterval(0, micros/value.Day, micros%value.Day)
		}},
		{sig: "overlaps(T,T,T,T) bool" + stamps, flags: lax, run: overlaps},
		{sig: "overlaps(T,interval,T,interval) bool" + stamps, flags: lax, run: overlaps},
		{sig: "overlaps(T,T,T,interval) bool" + stamps, flags: lax, run: overlaps},
		{sig: "overlaps(T,interval,T,T) bool" + stamps, flags: lax, run: overlaps},
		{sig: "elapsed(timestamptz,interval,bool) interval", flags: private | lax, run: func(c *call, a []datum) datum {
			if a[0].Null || value.Infinite(a[0].Int) {
				return datum{}
			}
			sign := 1 - 2*a[2].Int
			return value.Int(sign * (value.AddInterval(a[0].Int, new(calendar.AddIntervals(datum{}, a[1], sign)), c.Zone) - a[0].Int))
		}},
		{sig: "age(T,T) interval" + stamps, run: age},
		{sig: "age(T) interval" + stamps, render: func(b *Builder, a []Term) Term {
			return b.Call("age", b.Cast(b.Cast(b.Call("now"), value.Date), a[0].Type), a[0])
		}},
		{sig: "isfinite(T) bool for timestamp timestamptz interval", run: func(c *call, a []datum) datum {
			return value.Truth(c.types[0] == value.Interval || !value.Infinite(a[0].Int))
		}},
		{sig: "isfinite(date) bool", run: func(_ *call, a []datum) datum { return value.Truth(!value.InfiniteDate(a[0].Int)) }},
		{sig: "timezone(text,timestamptz) timestamp", run: func(c *call, a []datum) datum {
			return value.Int(value.ToLocal(a[1].Int, cache(c, a[0].Bytes, calendar.ZoneNamed)))
		}},
		{sig: "timezone(text,timestamp) timestamptz", run: func(c *call, a []datum) datum {
			return value.Int(value.FromLocal(a[1].Int, cache(c, a[0].Bytes, calendar.ZoneNamed)))
		}},
		{sig: "timezone(interval,timestamptz) timestamp", run: func(_ *call, a []datum) datum {
			return value.Int(value.AddInterval(a[1].Int, zoneOffset(a[0], 1), time.UTC))
		}},
		{sig: "timezone(interval,timestamp) timestamptz", run: func(_ *call, a []datum) datum {
			return value.Int(value.AddInterval(a[1].Int, zoneOffset(a[0], -1), time.UTC))
		}},
		{sig: "to_timestamp(float8) timestamptz", run: func(_ *call, a []datum) datum {
			// PostgreSQL rounds after moving to its own epoch.
			const epoch = 946684800
			if math.IsInf(a[0].Float, 0) {
				return value.Int(int64(math.Copysign(1, a[0].Float)) * column.InfiniteTimestamp)
			}
			return value.Int(value.CheckTimestamp(value.Add(value.Timestamp, calendar.Micros(value.Timestamp, a[0].Float-epoch), epoch*value.Second)))
		}},
		{sig: "make_date(int4,int4,int4) date", run: func(_ *call, a []datum) datum { return value.Int(calendar.MakeDate(a) / value.Day) }},
		{sig: "make_time(int4,int4,float8) time", run: func(_ *call, a []datum) datum { return value.Int(calendar.MakeTime(a)) }},
		{sig: "make_T(int4,int4,int4,int4,int4,float8) T" + stamps, run: func(c *call, a []datum) datum {
			return value.Int(value.FromLocal(calendar.MakeDate(a)+calendar.MakeTime(a[3:]), c.zoneOf(c.result)))
		}},

		{sig: "+(interval,interval) interval", run: func(_ *call, a []datum) datum { return calendar.AddIntervals(a[0], a[1], 1) }},
		{sig: "-(interval,interval) interval", run: func(_ *call, a []datum) datum { return calendar.AddIntervals(a[0], a[1], -1) }},
		{sig: "-(interval) interval", run: func(_ *call, a []datum) datum { return calendar.AddIntervals(datum{}, a[0], -1) }},
		{sig: "*(interval,float8) interval", run: func(_ *call, a []datum) datum {
			return calendar.Scale(a[0], func(x float64) float64 { return x * a[1].Float })
		}},
		{sig: "*(float8,interval) interval", run: func(_ *call, a []datum) datum {
			return calendar.Scale(a[1], func(x float64) float64 { return x * a[0].Float })
		}},
		{sig: "/(interval,float8) interval", run: func(_ *call, a []datum) datum {
			if a[1].Float == 0 {
				value.DivisionByZero()
			}
			return calendar.Scale(a[0], func(x float64) float64 { return x / a[1].Float })
		}},
		{sig: "justify_hours(interval) interval", run: justify(true, false)},
		{sig: "justify_days(interval) interval", run: justify(false, true)},
		{sig: "justify_interval(interval) interval", run: justify(true, true)},
		{sig: "make_interval(int4,int4,int4,int4,int4,int4,float8) interval", params: strings.Fields("years months weeks days hours mins secs"),
			run: func(_ *call, a []datum) datum {
				return value.MakeInterval(12*a[0].Int+a[1].Int, 7*a[2].Int+a[3].Int, value.Add(value.Interval, a[4].Int*value.Hour+a[5].Int*value.Minute, calendar.Micros(value.Interval, a[6].Float)))
			}},
	})
}

// zoneOf returns the zone whose calendar values of t follow.
func (c *call) zoneOf(t *value.Type) *time.Location {
	if t == value.TimestampTZ {
		return c.Zone
	}
	return time.UTC
}

func checkFinite(a []datum) {
	if value.Infinite(a[0].Int) || value.Infinite(a[1].Int) {
		value.Raise(sqlerr.DatetimeFieldOverflow, "cannot subtract infinite timestamps")
	}
}

// shift adds to or subtracts from the argument at a place the other one.
func shift(place int, sign int64) impl {
	return func(c *call, a []datum) datum {
		t, span := a[place].Int, calendar.AddIntervals(datum{}, a[1-place], sign)
		switch c.types[place] {
		case value.Time:
			return value.Int(value.TimeOfDay(t + span.Int%value.Day))
		case value.Date:
			t = value.DateToTimestamp(t)
		}
		return value.Int(value.AddInterval(t, &span, c.zoneOf(c.result)))
	}
}

func addDays(place int, sign int64) impl {
	const first, end = -2440588, 2145042906
	return func(_ *call, a []datum) datum {
		if value.InfiniteDate(a[place].Int) {
			return a[place]
		}
		date := a[place].Int + sign*a[1-place].Int
		if date < first || date >= end {
			value.OutOfRange(value.Date)
		}
		return value.Int(date)
	}
}

func justify(hours, days bool) impl {
	return func(_ *call, a []datum) datum { return calendar.Justify(a[0], hours, days) }
}

func age(c *call, a []datum) datum {
	checkFinite(a)
	later, earlier, sign := value.ToLocal(a[0].Int, c.zoneOf(c.types[0])), value.ToLocal(a[1].Int, c.zoneOf(c.types[0])), int64(1)
	if a[0].Int < a[1].Int {
		later, earlier, sign = earlier, later, -1
	}
	y1, m1, d1 := value.Civil(later).Date()
	y2, m2, d2 := value.Civil(earlier).Date()
	months, days, rest := 12*(y1-y2)+int(m1-m2), d1-d2, value.TimeOfDay(later)-value.TimeOfDay(earlier)
	if rest < 0 {
		days, rest = days-1, rest+value.Day
	}
	for days < 0 {
		months, days = months-1, days+value.DaysIn(y2, m2)
	}
	return value.MakeInterval(sign*int64(months), sign*int64(days), sign*rest)
}

// overlaps compares two periods, each with one end that may be unknown.
func overlaps(c *call, a []datum) datum {
	var periods [2][2]datum
	for i := range periods {
		start, end := a[2*i], a[2*i+1]
		if c.types[2*i+1] == value.Interval && !end.Null {
			end = datum{Int: value.AddInterval(start.Int, &end, c.zoneOf(c.types[0])), Null: start.Null}
		}
		if start.Null || !end.Null && end.Int < start.Int {
			start, end = end, start
		}
		if periods[i] = [2]datum{start, end}; start.Null {
			return value.Null
		}
	}
	first, second := periods[0], periods[1]
	if first[0].Int > second[0].Int {
		first, second = second, first
	}
	if first[0].Int < second[0].Int && !first[1].Null && second[0].Int < first[1].Int {
		return value.Truth(true)
	}
	return datum{Int: value.Truth(first[0].Int == second[0].Int).Int, Null: first[1].Null || second[1].Null}
}

func zoneOffset(span datum, sign int64) *datum {
	if span.Months != 0 || span.Days != 0 {
		value.Raise(sqlerr.InvalidParameterValue, "an interval time zone must not include months or days")
	}
	return &datum{Int: sign * (span.Int / value.Second * value.Second)}
}
