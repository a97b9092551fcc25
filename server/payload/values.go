package payload

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"tocsin/storage/column"
	"tocsin/storage/jsonscan"
)

// converter appends the values of messages in their columns' types.
type converter struct {
	epoch time.Duration
	zone  *time.Location
	now   time.Time

	instant  column.Vector
	unquoted []byte
}

func isNumber(kind column.Kind) bool {
	return kind.IsInteger() || kind == column.Float4 || kind == column.Float8 || kind == column.Numeric
}

// storeJSON takes a valid JSON value.
func (c *converter) storeJSON(v *column.Vector, raw []byte) error {
	kind := v.Type.Kind
	switch first := raw[0]; {
	case first|0x20 == 'n', first == '-' && jsonscan.IsNaN(raw):
		v.AppendNull()
		return nil
	case kind == column.JSON, kind == column.JSONB:
		return storeDocument(v, raw)
	case first == '"':
		text, _ := jsonscan.Unquote(raw, &c.unquoted)
		return c.storeText(v, text)
	case first == '{', first == '[':
	case kind.IsText(), kind == column.Bool:
		return v.ParseText(raw, nil)
	case first == 't', first == 'f':
		if isNumber(kind) {
			return c.storeText(v, raw)
		}
	case kind.IsInteger():
		return storeInteger(v, raw)
	case isNumber(kind):
		return v.ParseText(raw, nil)
	case kind.IsTimestamp(), kind == column.Date:
		return c.storeEpoch(v, raw)
	}
	return wrongType(v, raw)
}

func wrongType(v *column.Vector, raw []byte) error {
	return fmt.Errorf("%s is not a value of type %s", column.Excerpt(raw), v.Type.Kind.Name())
}

// storeDocument writes null for each bare NaN.
func storeDocument(v *column.Vector, raw []byte) error {
	if v.ParseText(raw, nil) == nil {
		return nil
	}
	var mended []byte
	for s := (jsonscan.Scanner{Text: raw, NaN: true}); s.At < len(raw); {
		part := raw[s.At : s.At+1]
		if bytes.ContainsAny(part, "{}[],:"+blanks) {
			s.At++
		} else if part, _ = s.Value(); jsonscan.IsNaN(part) {
			part = []byte("null")
		}
		mended = append(mended, part...)
	}
	return v.ParseText(mended, nil)
}

// storeBare takes a field of CSV or a bare value, where nothing tells a number from a string.
func (c *converter) storeBare(v *column.Vector, text []byte) error {
	kind := v.Type.Kind
	if !kind.IsText() {
		text = bytes.Trim(text, blanks)
	}
	switch {
	case len(text) == 0, !kind.IsText() && jsonscan.IsNaN(text):
		v.AppendNull()
		return nil
	case kind.IsInteger() && isJSONNumber(text):
		return storeInteger(v, text)
	}
	return c.storeText(v, text)
}

func isJSONNumber(text []byte) bool {
	s := jsonscan.Scanner{Text: text}
	if len(text) == 0 || text[0] != '-' && text[0]-'0' > 9 {
		return false
	}
	_, err := s.Value()
	return err == nil && s.At == len(text)
}

// truths has the words for a boolean that a number column takes.
var truths = map[string]string{"true": "1", "on": "1", "yes": "1", "false": "0", "off": "0", "no": "0"}

func (c *converter) storeText(v *column.Vector, text []byte) error {
	kind := v.Type.Kind
	switch {
	case kind.IsTimestamp(), kind == column.Date:
		return c.storeTime(v, text)
	case len(text) > 1 && len(text) <= len("false") && text[0] >= 'A' && isNumber(kind):
		if digit, ok := truths[string(bytes.ToLower(text))]; ok {
			text = []byte(digit)
		}
	}
	return v.ParseText(text, nil)
}

func (c *converter) storeTime(v *column.Vector, text []byte) error {
	// The dash of an ISO date rules a number out at once.
	if len(text) > 4 && text[4] == '-' || !isJSONNumber(text) {
		return c.storeSpelledTime(v, text)
	}
	// 20240601 and 20240601100000 are dates in any unit's place.
	if n := len(text); c.epoch == 0 || n == len("20240601") || n == len("20240601100000") {
		if err := c.storeSpelledTime(v, text); err == nil {
			return nil
		}
	}
	return c.storeEpoch(v, text)
}

// storeSpelledTime heeds a time's offset from UTC also in a column without a time
// zone, where PostgreSQL would drop it and so put the row hours out of place.
func (c *converter) storeSpelledTime(v *column.Vector, text []byte) error {
	if v.Type.Kind != column.Timestamp {
		return v.ParseText(text, c.zone)
	}
	c.instant.Reset()
	c.instant.Type = column.Type{Kind: column.TimestampTZ, Precision: v.Type.Precision}
	if err := c.instant.ParseText(text, c.zone); err != nil {
		return err
	}
	v.AppendInt(c.instant.Ints[0])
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

// Epochs has the units that times may be counted in, by their names in the option epoch.
var Epochs = map[string]time.Duration{"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond}

// In seconds since 1970: the years 1 to 9999, the years 1971 to 2200, and ten years.
const (
	firstSecond, lastSecond             = -62135596800, 253402300799
	firstLikelySecond, lastLikelySecond = 31536000, 7289654399
	tenYears                            = 315576000
)

// checkEpoch refuses a count that is no time, or that is far likelier to be in another unit.
func (c *converter) checkEpoch(x float64, raw []byte) error {
	seconds := x * c.epoch.Seconds()
	if seconds >= firstLikelySecond && seconds <= lastLikelySecond {
		return nil
	}
	if c.epoch == 0 {
		return errors.New("a time that is a number needs the option epoch = 's', 'ms', 'us' or 'ns'")
	}
	for name, unit := range Epochs {
		if other := x * unit.Seconds(); unit != c.epoch && math.Abs(other-float64(c.now.Unix())) <= tenYears {
			return fmt.Errorf("%s is a time of these years only with epoch = '%s': %s", column.Excerpt(raw), name, time.Unix(int64(other), 0).UTC().Format(time.DateTime))
		}
	}
	if seconds < firstSecond || seconds > lastSecond {
		return fmt.Errorf("%s is outside the years 1 to 9999; check the option epoch", column.Excerpt(raw))
	}
	return nil
}

func (c *converter) storeEpoch(v *column.Vector, raw []byte) error {
	micros, err := c.epochMicros(raw)
	if err != nil {
		return err
	}
	zone := time.UTC
	if v.Type.Kind == column.Date {
		zone = c.zone
	}
	c.instant.Reset()
	c.instant.Type = column.Of(column.TimestampTZ)
	c.instant.AppendInt(micros)
	return v.AppendCast(&c.instant, 0, 1, zone)
}

func (c *converter) epochMicros(raw []byte) (int64, error) {
	// A count of nanoseconds has more digits than a float.
	if !bytes.ContainsAny(raw, ".eE") {
		if n, err := strconv.ParseInt(string(raw), 10, 64); err == nil && c.epoch == time.Nanosecond {
			return time.Unix(0, n).Round(time.Microsecond).UnixMicro(), c.checkEpoch(float64(n), raw)
		} else if err == nil {
			return n * c.epoch.Microseconds(), c.checkEpoch(float64(n), raw)
		}
	}
	x, _ := strconv.ParseFloat(string(raw), 64)
	if c.epoch == time.Nanosecond {
		return int64(math.Round(x / 1000)), c.checkEpoch(x, raw)
	}
	whole, fraction := math.Modf(x)
	return int64(whole)*c.epoch.Microseconds() + int64(math.Round(fraction*float64(c.epoch.Microseconds()))), c.checkEpoch(x, raw)
}
