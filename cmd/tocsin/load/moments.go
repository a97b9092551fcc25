package load

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"tocsin/storage/column"
)

const notMoment = "is not a date or time\nGive it to --null if it means no value"

// spellMoment rewrites a date or time so that the server reads it as it is meant.
func (l *loader) spellMoment(d *field, text string) (_, problem string) {
	if plain, ok := readNumber(text, d.mark); ok && l.Epoch != "" {
		if text, ok = epochTime(plain, l.Epoch, &d.scratch); !ok {
			return "", "is out of range for --epoch " + l.Epoch
		}
		return text, ""
	} else if ok && !isCompactDate(text) {
		return "", "is a number\nGive its unit with --epoch s, ms, us, ns or excel"
	}
	text = eastOffset(text)
	if date, ok := findNumericDate(text); ok {
		text = date.iso(d.order)
	}
	return text, ""
}

func (l *loader) convertMoment(d *field, number int64, text string) (_, problem string) {
	if text, problem = l.spellMoment(d, text); problem != "" {
		return "", problem
	}
	kind, v := d.target.Type.Kind, &d.scratch
	switch written := momentKind(text, v); {
	case written == 0:
		return "", notMoment
	case written == column.TimestampTZ && kind != column.TimestampTZ:
		// The server would drop the zone and keep the clock's reading.
		instant := column.Vector{Type: v.Type, Ints: []int64{v.Ints[0]}}
		if retype(v, column.Timestamp).AppendCast(&instant, 0, 1, l.zone) != nil {
			return "", notMoment
		}
		text = string(v.FormatText(nil, 0, nil))
	case written == column.Timestamp && covers(d.earlier, number):
		// The server would take the later of the two instants.
		local := localMicros(text, v)
		east, _ := offsets(local, l.zone)
		return time.UnixMicro(local - east[0]).UTC().Format("2006-01-02 15:04:05.999999Z"), ""
	case written == column.Date:
		return text, ""
	}
	if kind == column.Date && localMicros(text, v)%86400e6 != 0 {
		return "", "has a time of day, which a column of type date would lose"
	}
	return text, ""
}

// localMicros is the clock's reading in a valid timestamp.
func localMicros(text string, scratch *column.Vector) int64 {
	if retype(scratch, column.Timestamp).ParseText(view(text), nil) != nil {
		return 0
	}
	return scratch.Ints[0]
}

func isCompactDate(text string) bool {
	return len(text) == 8 && countDigits(text) == 8 && text > "19" && text < "21"
}

var namedOffset = regexp.MustCompile(`(?i)^(.*:\d\d(?:\.\d+)?(?: ?[ap]m)?) ?\(?([a-z]{2,4}) ?([+-]\d\d?(?::?\d\d)?)\)?(?: \(.*\))?( \d{4})?$`)

// eastOffset takes the word off an offset such as GMT-04:00, which PostgreSQL
// would count west of Greenwich.
func eastOffset(text string) string {
	sign := strings.LastIndexAny(text, "+-")
	if sign < 2 || isDigit(text[sign-1]) || len(text) > 128 {
		return text
	}
	m := namedOffset.FindStringSubmatch(text)
	if m == nil || strings.EqualFold(m[2], "am") || strings.EqualFold(m[2], "pm") {
		return text
	}
	named, err := column.OptionZone(m[2] + m[3])
	bare, bareErr := column.OptionZone(m[3])
	if err != nil || bareErr != nil || named.String() != bare.String() {
		return text
	}
	return m[1] + " " + m[3] + m[4]
}

// epochUnits has the seconds in each unit of --epoch, and the count at 1970.
var epochUnits = []struct {
	name            string
	seconds, origin float64
}{{"s", 1, 0}, {"ms", 1e-3, 0}, {"us", 1e-6, 0}, {"ns", 1e-9, 0}, {"excel", 86400, 25569}}

// checkEpoch refuses a number that is an unlikely time in the unit of --epoch,
// and a likely one in another.
func (l *loader) checkEpoch(d *field, number int64, text string) error {
	x, ok := anyNumber(text)
	var year float64
	fits := ""
	for _, unit := range epochUnits {
		y := 1970 + (x-unit.origin)*unit.seconds/(365.2425*86400)
		if unit.name == l.Epoch {
			year = y
		} else if y >= 1995 && y < 2100 && (unit.name != "excel" || d.sampled == 1) {
			// Seconds since a start pass through the days' range, but do not begin in it.
			fits = unit.name
		}
	}
	if !ok || fits == "" || year >= 1971 && year < 2200 {
		return nil
	}
	when := "after the year 9999"
	if year < 1e4 {
		when = "in " + strconv.Itoa(int(year))
	}
	return spot{number, text}.refuse(d.name, "would fall %s with --epoch %s\nThe unit that fits is --epoch %s", when, l.Epoch, fits)
}

func isClock(text string, scratch *column.Vector) bool {
	n := countDigits(text)
	return n > 0 && n <= 2 && strings.HasPrefix(text[n:], ":") && retype(scratch, column.Time).ParseText(view(text), nil) == nil
}

// midnight is what a spreadsheet adds to a date.
var midnight = regexp.MustCompile(`[ T](?:0?0:00(?::00(?:\.0+)?)?|12:00(?::00)? AM)$`)

// sampleParts counts which of a field's first values are only a date, or only a time of day.
func (e *evidence) sampleParts(text string) {
	if e.sampled++; e.sampled > sampleRows {
		return
	}
	if isClock(text, &e.scratch) {
		e.clocks++
		return
	}
	text = midnight.ReplaceAllString(text, "")
	_, numeric := findNumericDate(text)
	if !strings.Contains(text, ":") && (numeric || isCompactDate(text) || !isPlain(text) && !isSpecialFloat(text) && momentKind(text, &e.scratch) == column.Date) {
		e.days++
	}
}

// timeOfDay is the column of a file that completes a column of dates.
type timeOfDay struct {
	*field
	place int
}

// joinDateAndTime has a field of dates and one of times of day fill a timestamp
// together, if neither has another column to go to.
func (l *loader) joinDateAndTime(f *file) error {
	var days, clocks []*field
	var open []*column.Column // the timestamps that nothing else fills
	for i := range l.table.columns {
		if c := &l.table.columns[i]; c.Type.Kind.IsTimestamp() {
			open = append(open, c)
		}
	}
	for _, d := range f.fields {
		switch half := min(d.sampled, sampleRows) / 2; {
		case l.leftOut(d) || d.target != nil && !d.target.Type.Kind.IsTimestamp():
		case d.days > half:
			days = append(days, d)
		case d.clocks > half:
			clocks = append(clocks, d)
		default:
			open = slices.DeleteFunc(open, func(c *column.Column) bool { return c == d.target })
		}
	}
	if len(days) == 0 || len(clocks) == 0 || len(open) == 0 {
		return nil
	}
	if len(days) > 1 || len(clocks) > 1 {
		return errors.New("several columns have dates or times of day, and only one pair can fill a timestamp\nLeave out the others with --ignore COLUMN")
	}
	day, clock := days[0], clocks[0]
	switch {
	case day.target != nil:
	case clock.target != nil:
		day.target = clock.target
	case len(open) == 1:
		day.target = open[0]
	default:
		return fmt.Errorf("%q and %q make a timestamp, and the table has several\nSay which with --rename %s=%s", day.name, clock.name, day.name, open[0].Name)
	}
	day.clock = &timeOfDay{clock, slices.Index(f.fields, clock)}
	clock.target, clock.unwanted = nil, true
	f.note("%q and %q together fill %s", day.name, clock.name, day.target.Name)
	return nil
}

// cellOf returns what a row has for a field's column, which is absent for NULL.
func (l *loader) cellOf(d *field, place int, row []cell) (c cell, problem string) {
	at := func(i int) cell {
		if i >= len(row) || l.isNull(d, row[i]) {
			return cell{shape: absent}
		}
		return row[i]
	}
	if c = at(place); d.clock == nil {
		return c, ""
	}
	switch clock := at(d.clock.place); {
	case c.shape == absent && clock.shape == absent:
	case c.shape == absent:
		return clock, "has a time of day and no date"
	case clock.shape == absent:
		return c, "has no time of day in column " + d.clock.name
	default:
		c.text = midnight.ReplaceAllString(c.text, "") + " " + clock.text
	}
	return c, ""
}
