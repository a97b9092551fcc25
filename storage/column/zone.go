package column

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // zones work on a machine that has none

	"tocsin/storage/sqlerr"
)

// zoneOffset is how far the zone's clocks are ahead of UTC at an instant, in microseconds.
func zoneOffset(instant int64, zone *time.Location) int64 {
	if zone == nil || zone == time.UTC {
		return 0
	}
	_, seconds := time.UnixMicro(instant).In(zone).Zone()
	return int64(seconds) * second
}

// localInstant returns the instant at which the zone's clocks show local. A
// time that they skip or show twice is read as the later instant, as in PostgreSQL.
func localInstant(local int64, zone *time.Location) int64 {
	if zone == nil || zone == time.UTC {
		return local
	}
	before, after := zoneOffset(local-day, zone), zoneOffset(local+day, zone)
	if before == after || zoneOffset(local-after, zone) == after {
		return local - after
	}
	return local - before
}

// zones caches the zones of the IANA database by name in lower case.
var zones sync.Map

var (
	zoneWord  = regexp.MustCompile(`[a-z]+`)
	posixZone = regexp.MustCompile(`^(?:[A-Za-z]*|<[^>]{0,16}>)([+-]?)(\d{1,2})(?::([0-5]?\d))?(?::([0-5]?\d))?$`)
)

// LoadZone finds a time zone as SET TimeZone does: by name in any case, by
// hours east of Greenwich ('-7'), or in the POSIX form, whose hours count west
// ('UTC+7'). The result's String is what SHOW TimeZone prints.
func LoadZone(name string) (*time.Location, error) {
	if hours, err := strconv.ParseFloat(name, 64); err == nil && math.Abs(hours) < 24 {
		return fixedZone(int64(hours * 3600)), nil
	}
	if zone := namedZone(name); zone != nil {
		return zone, nil
	}
	return nil, sqlerr.New(sqlerr.InvalidParameterValue, `invalid value for parameter "TimeZone": "%s"`, Excerpt([]byte(name))).
		WithHint("Use a name such as 'UTC' or 'Europe/Berlin'.")
}

var eastOffset = regexp.MustCompile(`^([A-Za-z]*) ?([+-]?)(\d{1,2})(?::?([0-5]\d)(?::([0-5]\d))?)?$`)

// OptionZone finds the time zone that one of our own options or flags names.
// It differs from LoadZone in that an offset counts east of Greenwich, as in
// ISO 8601, however it is spelled: '+02:00', '+0200', 'UTC+2' or 'CET+1'. Both
// functions read the result's String as the same zone.
func OptionZone(name string) (*time.Location, error) {
	if parts := eastOffset.FindStringSubmatch(name); parts != nil {
		east := clockSeconds(parts[3:])
		if parts[2] == "-" {
			east = -east
		}
		// After any other word the offset is POSIX's, as in 'EST5' and 'CET-1'.
		minutes, known := zoneAbbreviations[strings.ToLower(parts[1])]
		if max(east, -east) < 24*3600 && (parts[1] == "" || known && (minutes == 0 || 60*minutes == east)) {
			return fixedZone(east), nil
		}
	}
	zone, err := LoadZone(name)
	if err != nil {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, `time zone "%s" not recognized`, Excerpt([]byte(name))).
			WithHint("Use a name such as 'Europe/Berlin', or an offset east of Greenwich such as '+02:00'.")
	}
	return zone, nil
}

// OptionName returns a name by which OptionZone finds the zone that LoadZone finds by this one.
// It differs only for an offset that counts west.
func OptionName(name string) string {
	west, westErr := LoadZone(name)
	east, eastErr := OptionZone(name)
	if westErr != nil || eastErr != nil || zoneOffset(0, west) == zoneOffset(0, east) {
		return name
	}
	return fixedZone(zoneOffset(0, west) / second).String()
}

// fixedZone is so many seconds east of Greenwich, and named as PostgreSQL names it.
func fixedZone(east int64) *time.Location {
	return time.FixedZone("<"+string(appendOffset(nil, east, false))+">"+string(appendOffset(nil, -east, false)), int(east))
}

// clockSeconds adds up the digits of hours, minutes and seconds.
func clockSeconds(parts []string) (seconds int64) {
	for _, part := range parts {
		n, _ := strconv.ParseInt(part, 10, 64) // an absent part is 0
		seconds = seconds*60 + n
	}
	return seconds
}

func namedZone(name string) *time.Location {
	lower := strings.ToLower(name)
	if zone, ok := zones.Load(lower); ok {
		return zone.(*time.Location)
	}
	if len(name) == 0 || len(name) > 64 || lower == "local" || lower == "localtime" {
		return nil
	}
	if !strings.Contains(name, "//") && !strings.Contains(name, ".") {
		for _, spelling := range []string{name, strings.ToUpper(name), zoneCase(lower)} {
			if zone, err := time.LoadLocation(spelling); err == nil {
				zones.Store(lower, zone)
				return zone
			}
		}
	}
	parts := posixZone.FindStringSubmatch(name)
	if parts == nil {
		return nil
	}
	west := int(clockSeconds(parts[2:]))
	if west >= 24*3600 {
		return nil
	}
	if parts[1] == "-" {
		west = -west
	}
	return time.FixedZone(strings.ToUpper(name), -west)
}

// zoneCase restores the capitals of a zone's name.
func zoneCase(lower string) string {
	return zoneWord.ReplaceAllStringFunc(lower, func(word string) string {
		switch word {
		case "us", "utc", "uct", "gmt", "act", "nsw", "lhi":
			return strings.ToUpper(word)
		case "of", "au", "es":
			return word
		}
		return strings.ToUpper(word[:1]) + word[1:]
	})
}

// zoneAbbreviations gives minutes east of Greenwich, with the meanings that
// PostgreSQL has by default.
var zoneAbbreviations = map[string]int64{
	"z": 0, "zulu": 0, "ut": 0, "utc": 0, "uct": 0, "gmt": 0, "wet": 0,
	"bst": 60, "cet": 60, "met": 60, "mez": 60, "wat": 60,
	"cest": 120, "mest": 120, "mesz": 120, "eet": 120, "sast": 120, "ist": 120,
	"eest": 180, "msk": 180, "eat": 180, "idt": 180, "pkt": 300, "npt": 345, "ict": 420,
	"hkt": 480, "sgt": 480, "awst": 480, "pht": 480, "myt": 480, "jst": 540, "kst": 540,
	"acst": 570, "aest": 600, "acdt": 630, "aedt": 660, "nzst": 720, "nzdt": 780,
	"brst": -120, "ndt": -150, "brt": -180, "adt": -180, "nst": -210, "ast": -240, "edt": -240,
	"est": -300, "cdt": -300, "cst": -360, "mdt": -360, "mst": -420, "pdt": -420,
	"pst": -480, "akdt": -480, "akst": -540, "hst": -600,
}
