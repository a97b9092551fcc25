package payload

import "tocsin/storage/column"

// scan stores a plain number or an ISO time as it passes over it, which spares reading
// it twice. It reports false, having done nothing, for any other value or column.
func (d *Decoder) scan(place int) bool {
	v, s := d.rows.Columns[place], &d.json
	if !d.scanned[place] || v.Len() != d.next() || s.Peek() == 0 {
		return false
	}
	text, n := s.Text[s.At:], 0
	kind := v.Type.Kind
	if kind.IsTimestamp() {
		if text[0] != '"' {
			return false
		}
		v.Type.Kind = column.TimestampTZ // as in storeSpelledTime
		n = v.ScanText(text[1:], d.zone)
		v.Type.Kind = kind
		if n > 0 && n+1 < len(text) && text[n+1] == '"' {
			n += len(`""`)
		} else {
			n = 0
		}
	} else if n = v.ScanText(text, nil); !endsPlainNumber(text, n) {
		n = 0
	}
	if n == 0 {
		v.Truncate(d.next())
		return false
	}
	s.At, d.found[place], d.adviser.settled[place], d.matched = s.At+n, nil, true, true
	return true
}

// endsPlainNumber reports whether the n bytes that ScanText has taken are all of a number, and are not 01 or 1., which JSON lacks.
func endsPlainNumber(text []byte, n int) bool {
	if n == 0 || n == len(text) || text[n] != ',' && text[n] != '}' || text[n-1] == '.' {
		return false
	}
	if text[0] == '-' {
		text = text[1:]
	}
	return text[0] != '0' || text[1]-'0' > 9
}
