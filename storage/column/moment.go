package column

import (
	"encoding/binary"
	"time"

	"tocsin/storage/sqlerr"
)

// moment is a date and time as written.
type moment struct {
	days, clock int64
	// offset is the distance east of Greenwich in microseconds, if hasOffset.
	offset    int64
	hasOffset bool
	// infinite is 1 or -1 for the two infinities.
	infinite int64
}

func (v *Vector) parseMoment(text []byte, zone *time.Location) error {
	kind := v.Type.Kind
	var m moment
	if !m.scanISO(text, kind) {
		var err error
		if m, err = spelledMoment(text, kind); err != nil {
			return err
		}
	}
	switch {
	case kind == Time:
		v.AppendInt(roundMicros(m.clock, v.Type.Precision))
	case kind == Date && m.infinite != 0:
		v.AppendInt(m.infinite * InfiniteDate)
	case m.infinite != 0:
		v.AppendInt(m.infinite * InfiniteTimestamp)
	case kind == Date:
		if m.days < firstDay || m.days > lastDate {
			return sqlerr.New(sqlerr.DatetimeFieldOverflow, `date out of range: "%s"`, Excerpt(text))
		}
		v.AppendInt(m.days)
	default:
		x := m.days*day + m.clock
		if kind == TimestampTZ && m.hasOffset {
			x -= m.offset
		} else if kind == TimestampTZ {
			x = localInstant(x, zone)
		}
		if m.days < firstDay-1 || m.days > lastTimestampDay || v.addTimestamp(x) != nil {
			return sqlerr.New(sqlerr.DatetimeFieldOverflow, `timestamp out of range: "%s"`, Excerpt(text))
		}
	}
	return nil
}

// threePairs reads eight bytes of the form 12:34:56, with any separator.
func threePairs(text []byte, separator uint64) (a, b, c int, ok bool) {
	const (
		digits     = 0xffff00ffff00ffff
		separators = 0x0000010000010000
	)
	// Each digit becomes its value, and each separator 0.
	x := binary.LittleEndian.Uint64(text) ^ (0x3030303030303030&digits | separator*separators)
	ok = (x|(x+0x0606060606060606))&0xf0f0f0f0f0f0f0f0|x&^digits == 0
	x = x*10 + x>>8
	return int(x & 0xff), int(x >> 24 & 0xff), int(x >> 48 & 0xff), ok
}

func twoDigits(a, b byte) (int, bool) { return int(a-'0')*10 + int(b-'0'), isDigit(a) && isDigit(b) }

// isoDate reads the 2024-01-31 that starts s, which has at least that length.
func isoDate(s []byte) (days int64, ok bool) {
	century, ok := twoDigits(s[0], s[1])
	year, month, dayOfMonth, ok2 := threePairs(s[2:], '-')
	year += 100 * century
	if !ok || !ok2 || year == 0 || month < 1 || month > 12 || dayOfMonth < 1 ||
		dayOfMonth > 28 && dayOfMonth > daysInMonth(year, month) {
		return 0, false
	}
	return civilDays(year, month, dayOfMonth), true
}

// isoClock reads the 23:59:59 that starts s, which has at least that length.
func isoClock(s []byte) (micros int64, ok bool) {
	hours, minutes, seconds, ok := threePairs(s, ':')
	return int64(hours*3600+minutes*60+seconds) * second, ok && hours < 24 && minutes < 60 && seconds < 60
}

// isoOffset reads the Z, +01 or -01:30 that starts s. Its size is 0 if there is none.
func isoOffset(s []byte) (micros int64, size int) {
	if s[0] == 'Z' {
		return 0, 1
	}
	if len(s) < 3 {
		return 0, 0
	}
	hours, ok := twoDigits(s[1], s[2])
	if !ok || hours > 15 {
		return 0, 0
	}
	micros, size = int64(hours)*hour, 3
	if len(s) >= 6 && s[3] == ':' {
		if minutes, ok := twoDigits(s[4], s[5]); ok && minutes < 60 {
			micros, size = micros+int64(minutes)*minute, 6
		}
	}
	if s[0] == '-' {
		return -micros, size
	}
	return micros, size
}

// scanISO reads a whole ISO date or time. It leaves all else, errors too, to spelledMoment.
func (m *moment) scanISO(s []byte, kind Kind) (ok bool) {
	switch {
	case kind != Time && len(s) == len("2024-01-31"):
		m.days, ok = isoDate(s)
	case kind == Time && len(s) >= len("23:59:59"):
		m.clock, ok = isoClock(s)
		if s = s[len("23:59:59"):]; len(s) > 0 {
			digits, rest := cutDigits(s[1:])
			m.clock += fractionMicros(digits)
			ok = ok && s[0] == '.' && len(rest) == 0
		}
	}
	return ok
}
