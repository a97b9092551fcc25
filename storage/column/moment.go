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

// scanISO reads the usual form, 2024-01-31 12:00:00.5+01:00, or a leading part
// of it. It leaves all else, errors too, to spelledMoment.
func (m *moment) scanISO(s []byte, kind Kind) bool {
	if kind != Time {
		if len(s) < 10 {
			return false
		}
		century, ok := twoDigits(s[0], s[1])
		year, month, dayOfMonth, ok2 := threePairs(s[2:], '-')
		year += 100 * century
		if !ok || !ok2 || year == 0 || month < 1 || month > 12 || dayOfMonth < 1 ||
			dayOfMonth > 28 && dayOfMonth > daysInMonth(year, month) {
			return false
		}
		m.days = civilDays(year, month, dayOfMonth)
		if len(s) == 10 {
			return true
		}
		if s[10] != ' ' && s[10] != 'T' {
			return false
		}
		s = s[11:]
	}
	if len(s) < 8 {
		return false
	}
	hours, minutes, seconds, ok := threePairs(s, ':')
	if !ok || hours > 23 || minutes > 59 || seconds > 59 {
		return false
	}
	m.clock = int64(hours*3600+minutes*60+seconds) * second
	return len(s) == 8 || m.scanISOTail(s[8:])
}

func (m *moment) scanISOTail(s []byte) bool {
	if s[0] == '.' {
		var digits []byte
		if digits, s = cutDigits(s[1:]); len(digits) == 0 || len(digits) > 9 {
			return false
		}
		m.clock += fractionMicros(digits)
	}
	if len(s) == 0 {
		return true
	}
	m.hasOffset = true
	if len(s) == 1 {
		return s[0] == 'Z'
	}
	if len(s) < 3 || s[0] != '+' && s[0] != '-' {
		return false
	}
	hours, ok := twoDigits(s[1], s[2])
	minutes, ok2 := 0, len(s) == 3
	if len(s) == 5 || len(s) == 6 && s[3] == ':' {
		minutes, ok2 = twoDigits(s[len(s)-2], s[len(s)-1])
	}
	if m.offset = int64(hours*60+minutes) * minute; s[0] == '-' {
		m.offset = -m.offset
	}
	return ok && ok2 && hours <= 15 && minutes <= 59
}
