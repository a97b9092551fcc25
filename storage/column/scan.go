package column

import "time"

// ScanText appends the plain integer, short decimal or ISO timestamp that text
// starts with, and returns its length, so that a reader of delimited text need
// not look for the delimiter first. The value is ParseText's for text[:n]. If
// there is no such value it appends nothing and returns 0.
func (v *Vector) ScanText(text []byte, zone *time.Location) (n int) {
	switch v.Type.Kind {
	case Int2, Int4, Int8:
		return v.scanInt(text)
	case Float4, Float8:
		return v.scanFloat(text)
	case Timestamp, TimestampTZ:
		return v.scanTimestamp(text, zone)
	}
	return 0
}

// ScannedBytes lists every byte that ScanText may pass.
const ScannedBytes = "0123456789+-.: TZ"

// scanAll is ScanText for a value that must be the whole of text.
func (v *Vector) scanAll(text []byte, zone *time.Location) bool {
	n := v.ScanText(text, zone)
	if n > 0 && n < len(text) {
		v.Truncate(v.Len() - 1)
	}
	return n > 0 && n == len(text)
}

// accumulate goes on reading digits into x from place i, and returns the place after them.
func accumulate(text []byte, i int, x int64) (int, int64) {
	for ; uint(i) < uint(len(text)) && isDigit(text[i]); i++ {
		x = x*10 + int64(text[i]-'0')
	}
	return i, x
}

func minusLength(text []byte) int {
	if len(text) > 0 && text[0] == '-' {
		return 1
	}
	return 0
}

func (v *Vector) scanInt(text []byte) int {
	const safeDigits = 18
	sign := minusLength(text)
	n, x := accumulate(text, sign, 0)
	if sign != 0 {
		x = -x
	}
	if n == sign || n > safeDigits || !fits(v.Type.Kind, x) {
		return 0
	}
	v.AppendInt(x)
	return n
}

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// scanFloat divides two exact numbers once, which rounds correctly.
func (v *Vector) scanFloat(text []byte) int {
	sign := minusLength(text)
	point, mantissa := accumulate(text, sign, 0)
	n, decimals := point, 0
	if n < len(text) && text[n] == '.' {
		n, mantissa = accumulate(text, n+1, mantissa)
		decimals = n - point - 1
	}
	var x float64
	switch {
	case point == sign || point-sign+decimals >= len(powersOfTen):
		return 0
	case v.Type.Kind == Float8:
		x = float64(mantissa) / powersOfTen[decimals]
	case mantissa < 1<<24 && decimals <= 10:
		x = float64(float32(mantissa) / float32(powersOfTen[decimals]))
	default:
		return 0
	}
	if sign != 0 {
		x = -x
	}
	v.AppendFloat(x)
	return n
}

func (v *Vector) scanTimestamp(text []byte, zone *time.Location) int {
	const dateLength, length = len("2024-01-31"), len("2024-01-31 12:00:00")
	if len(text) < length || text[dateLength] != ' ' && text[dateLength] != 'T' {
		return 0
	}
	days, ok := isoDate(text)
	clock, ok2 := isoClock(text[dateLength+1:])
	if !ok || !ok2 {
		return 0
	}
	x, n := days*day+clock, length
	if n < len(text) && text[n] == '.' {
		digits, _ := cutDigits(text[n+1:])
		if len(digits) == 0 || len(digits) > 9 {
			return 0
		}
		x, n = x+fractionMicros(digits), n+1+len(digits)
	}
	var offset int64
	size := 0
	if n < len(text) && (text[n] == '+' || text[n] == '-' || text[n] == 'Z') {
		offset, size = isoOffset(text[n:])
	}
	if v.Type.Kind == TimestampTZ {
		if x -= offset; size == 0 {
			x = localInstant(x, zone)
		}
	}
	if n > length {
		x = roundTimestamp(x, v.Type.Precision)
	}
	v.AppendInt(x)
	return n + size
}
