package settings

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

func invalid(name, value, hint string) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for parameter %q: %q", name, value).WithHint("%s", hint)
}

func unsupported(name, value, hint string) error {
	return sqlerr.New(sqlerr.FeatureNotSupported, "%s = %q is not supported", name, value).WithHint("%s", hint)
}

// ParseBool reads the value of the named boolean setting.
func ParseBool(name, value string) (bool, error) {
	v := column.NewVector(column.Of(column.Bool))
	if v.ParseText([]byte(value), time.UTC) != nil {
		return false, sqlerr.New(sqlerr.InvalidParameterValue, "parameter %q requires a Boolean value", name).
			WithHint("Use on or off.")
	}
	return v.Ints[0] == 1, nil
}

// OnOff is the shown form of a boolean setting.
func OnOff(on bool) string {
	if on {
		return "on"
	}
	return "off"
}

// ParseIsolation reads the value of the named setting as an isolation level.
func ParseIsolation(name, value string) (string, error) {
	const hint = "Use READ COMMITTED or REPEATABLE READ."
	switch level := strings.ToLower(value); level {
	case ReadUncommitted, ReadCommitted, RepeatableRead:
		return level, nil
	case "serializable":
		return "", unsupported(name, level, hint)
	}
	return "", invalid(name, value, hint)
}

func remember(_ *Values, _, value string) (string, error) { return value, nil }

func setApplicationName(_ *Values, _, value string) (string, error) {
	name := []byte(value[:min(len(value), 63)])
	for i, c := range name {
		if c < ' ' || c > '~' {
			name[i] = '?'
		}
	}
	return string(name), nil
}

// setEncoding accepts the encodings that need no conversion.
func setEncoding(_ *Values, name, value string) (string, error) {
	switch strings.ToUpper(strings.NewReplacer("-", "", "_", "", "'", "").Replace(value)) {
	case "UTF8", "UNICODE":
		return "UTF8", nil
	case "SQLASCII":
		return "SQL_ASCII", nil
	}
	return "", unsupported(name, value, "Use UTF8.")
}

func setMinMessages(v *Values, name, value string) (string, error) {
	levels := []string{"debug5", "debug4", "debug3", "debug2", "debug1", "debug", "log", "info", "notice", "warning", "error"}
	level := strings.ToLower(value)
	if !slices.Contains(levels, level) {
		return "", invalid(name, value, "Use one of "+strings.Join(levels, ", ")+".")
	}
	v.Warnings = level != "error"
	v.Notices = v.Warnings && level != "warning"
	return level, nil
}

func setDateStyle(_ *Values, name, value string) (string, error) {
	const hint = "Only 'ISO, MDY' is supported; to_char prints other forms."
	for word := range strings.SplitSeq(strings.ToLower(value), ",") {
		switch strings.TrimSpace(word) {
		case "iso", "mdy", "us", "noneuro", "noneuropean", "default":
		case "sql", "postgres", "german", "dmy", "ymd", "euro", "european":
			return "", unsupported(name, value, hint)
		default:
			return "", invalid(name, value, hint)
		}
	}
	return "ISO, MDY", nil
}

func setDefaultIsolation(v *Values, name, value string) (_ string, err error) {
	v.DefaultIsolation, err = ParseIsolation(name, value)
	return v.DefaultIsolation, err
}

func setDefaultReadOnly(v *Values, name, value string) (_ string, err error) {
	v.DefaultReadOnly, err = ParseBool(name, value)
	return OnOff(v.DefaultReadOnly), err
}

func setFloatDigits(_ *Values, name, value string) (string, error) {
	const hint = "Use 1, 2 or 3; round() gives fewer digits."
	n, err := strconv.Atoi(strings.TrimSpace(value))
	switch {
	case err != nil || n < -15 || n > 3:
		return "", invalid(name, value, hint)
	case n < 1:
		return "", unsupported(name, value, hint)
	}
	return strconv.Itoa(n), nil
}

var schemaName = regexp.MustCompile(`^\s*(?:"((?:[^"]|"")*)"|([^\s,"]+))\s*(?:,|$)`)

func setSearchPath(v *Values, name, value string) (string, error) {
	v.SearchPath = nil
	for rest := strings.TrimSpace(value); rest != ""; {
		m := schemaName.FindStringSubmatch(rest)
		if m == nil {
			return "", invalid(name, value, "List schemas with commas between them.")
		}
		v.SearchPath = append(v.SearchPath, strings.ReplaceAll(m[1], `""`, `"`)+strings.ToLower(m[2]))
		rest = rest[len(m[0]):]
	}
	return value, nil
}

func setZone(v *Values, _, value string) (_ string, err error) {
	if v.Zone, err = column.LoadZone(value); err != nil {
		return "", err
	}
	return v.Zone.String(), nil
}

// timeUnits runs from the largest to the smallest.
var timeUnits = []struct {
	name string
	size time.Duration
}{
	{"d", 24 * time.Hour}, {"h", time.Hour}, {"min", time.Minute},
	{"s", time.Second}, {"ms", time.Millisecond}, {"us", time.Microsecond},
}

// parseTimeout reads a duration that is counted in whole milliseconds.
func parseTimeout(value string) (_ time.Duration, ok bool) {
	number, size := strings.TrimSpace(value), time.Millisecond
	digits := strings.TrimRight(number, "dhminsu")
	for _, unit := range timeUnits {
		if number[len(digits):] == unit.name {
			number, size = strings.TrimSpace(digits), unit.size
			break
		}
	}
	x, err := strconv.ParseFloat(number, 64)
	ms := math.RoundToEven(x * float64(size) / float64(time.Millisecond))
	return time.Duration(ms) * time.Millisecond, err == nil && ms >= 0 && ms <= math.MaxInt32
}

// InUnit returns the value as pg_settings has it: a timeout is a number of a unit.
func (s Setting) InUnit() (value, unit string) {
	if d, ok := parseTimeout(s.Value); ok && strings.HasSuffix(s.Name, "_timeout") {
		return strconv.FormatInt(d.Milliseconds(), 10), "ms"
	}
	return s.Value, ""
}

func timeout(field func(*Values) *time.Duration) setter {
	return func(v *Values, name, value string) (string, error) {
		d, ok := parseTimeout(value)
		if !ok {
			return "", invalid(name, value, "Give up to 24 days, in milliseconds or with one of the units us, ms, s, min, h and d.")
		}
		*field(v) = d
		for _, unit := range timeUnits {
			if d > 0 && d%unit.size == 0 {
				return fmt.Sprintf("%d%s", d/unit.size, unit.name), nil
			}
		}
		return "0", nil
	}
}
