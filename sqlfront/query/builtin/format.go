package builtin

import (
	"fmt"

	"tocsin/sqlfront/query/cast"
	"tocsin/sqlfront/query/format"
	"tocsin/sqlfront/query/value"
)

func init() {
	register([]entry{
		{sig: "to_char(T,text) text for int4 int8 float4 float8 numeric", run: formatNumber},
		{sig: "to_char(T,text) text for timestamp timestamptz interval", run: func(c *call, a []datum) datum {
			if len(a[1].Bytes) == 0 || value.Infinite(a[0].Int) {
				return value.Null
			}
			return c.built(cache(c, a[1].Bytes, format.ParseTime).Append(c.buffer, c.types[0], a[0], c.zoneOf(c.types[0])))
		}},
		{sig: "to_timestamp(text,text) timestamptz", run: func(c *call, a []datum) datum {
			return value.Int(cache(c, a[1].Bytes, format.ParseTime).Scan(a[0].Text(), c.Zone))
		}},
		{sig: "to_date(text,text) date", run: func(c *call, a []datum) datum {
			return value.Int(value.TimestampToDate(cache(c, a[1].Bytes, format.ParseTime).Scan(a[0].Text(), nil)))
		}},
		{sig: "pg_size_pretty(T) text for int8 numeric", run: func(c *call, a []datum) datum {
			size := value.ParseNumber(cast.Convert(&c.Codec, c.types[0], value.Numeric, a[0]).Bytes)
			if x := size.Float(); max(x, -x) < 10<<10 || size.N == nil {
				return value.String(size.Datum().Text() + " bytes")
			}
			// One bit more than is shown is kept, to round by.
			halves, units := size.DivAt(value.NumberOf(512), 0, value.Truncate), []string{"kB", "MB", "GB", "TB", "PB"}
			for len(units) > 1 && max(halves.Float(), -halves.Float()) >= 20<<10-1 {
				halves, units = halves.DivAt(value.NumberOf(1024), 0, value.Truncate), units[1:]
			}
			return value.String(fmt.Sprintf("%s %s", halves.DivAt(value.NumberOf(2), 0, value.Round).Datum().Bytes, units[0]))
		}},
	})
}

func formatNumber(c *call, a []datum) datum {
	f := cache(c, a[1].Bytes, format.ParseNumber)
	switch t := c.types[0]; t {
	case value.Float4:
		return value.String(f.Float(a[0].Float, 6))
	case value.Float8:
		return value.String(f.Float(a[0].Float, 15))
	default:
		return value.String(f.Number(value.ParseNumber(cast.Convert(&c.Codec, t, value.Numeric, a[0]).Bytes)))
	}
}
