package payload

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"tocsin/storage/column"
)

// store appends a valid JSON value in v's type.
func (d *Decoder) store(v *column.Vector, raw []byte) error {
	kind := v.Type.Kind
	switch c := raw[0]; {
	case c == 'n':
		v.AppendNull()
		return nil
	case kind == column.JSON, kind == column.JSONB:
		return v.ParseText(raw, nil)
	case c == '"':
		return d.storeText(v, d.unquote(raw))
	case c == '{', c == '[':
	case kind.IsText(), kind == column.Bool:
		return v.ParseText(raw, nil)
	case c == 't', c == 'f':
	case kind.IsInteger():
		return storeInteger(v, raw)
	case kind == column.Float4, kind == column.Float8, kind == column.Numeric:
		return v.ParseText(raw, nil)
	case kind.IsTimestamp(), kind == column.Date:
		return d.storeEpoch(v, raw)
	}
	return wrongType(v, raw)
}

func wrongType(v *column.Vector, raw []byte) error {
	return fmt.Errorf("%s is not a value of type %s", column.Excerpt(raw), v.Type.Kind.Name())
}

// storeText heeds a time's offset from UTC also in a column without a time
// zone, where PostgreSQL would drop it and so put the row hours out of place.
func (d *Decoder) storeText(v *column.Vector, text []byte) error {
	if v.Type.Kind != column.Timestamp {
		return v.ParseText(text, nil)
	}
	d.instant.Reset()
	d.instant.Type = column.Type{Kind: column.TimestampTZ, Precision: v.Type.Precision}
	if err := d.instant.ParseText(text, nil); err != nil {
		return err
	}
	v.AppendInt(d.instant.Ints[0])
	return nil
}

// storeInteger takes 7.0 and 7e2, which some encoders write, but rounds nothing.
func storeInteger(v *column.Vector, raw []byte) error {
	n := v.ScanText(raw, nil)
	if n == len(raw) {
		return nil
	} else if n > 0 {
		v.Truncate(v.Len() - 1)
	}
	if x, _ := strconv.ParseFloat(string(raw), 64); x != math.Trunc(x) {
		return wrongType(v, raw)
	}
	return v.ParseNumber(raw)
}

// The years 1 to 9999, in seconds since 1970.
const firstSecond, lastSecond = -62135596800, 253402300799

func (d *Decoder) storeEpoch(v *column.Vector, raw []byte) error {
	if d.Epoch == 0 {
		return errors.New("a time that is a number needs the option epoch = 's', 'ms', 'us' or 'ns'")
	}
	x, _ := strconv.ParseFloat(string(raw), 64)
	if seconds := x * d.Epoch.Seconds(); seconds < firstSecond || seconds > lastSecond {
		return fmt.Errorf("%s is outside the years 1 to 9999; check the option epoch", column.Excerpt(raw))
	}
	whole, fraction := math.Modf(x)
	micros := int64(whole)*d.Epoch.Microseconds() + int64(math.Round(fraction*float64(d.Epoch.Microseconds())))
	if d.Epoch < time.Microsecond {
		// A count of nanoseconds has more digits than a float.
		micros = int64(math.Round(x / 1000))
		if !bytes.ContainsAny(raw, ".eE") {
			if n, err := strconv.ParseInt(string(raw), 10, 64); err == nil {
				micros = time.Unix(0, n).Round(time.Microsecond).UnixMicro()
			}
		}
	}
	d.instant.Reset()
	d.instant.Type = column.Of(column.TimestampTZ)
	d.instant.AppendInt(micros)
	return v.AppendCast(&d.instant, 0, 1, time.UTC)
}
