package condition

import (
	"slices"
	"strings"
	"testing"

	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

var (
	pumps = NewShape(column.SchemaOf("line", column.Int4, "site message", column.Text))
	doors = NewShape(column.SchemaOf("line id", column.Text))
)

func subject(shape *Shape, engine string, severity spec.Severity, values ...any) Subject {
	row := column.NewBatch(shape.Fields)
	row.AppendValues(values...)
	s := Subject{Engine: engine, Metric: "m", Message: "text", Severity: severity, Shape: shape}
	for _, v := range row.Columns {
		s.Values = v.Pack(s.Values, 0)
	}
	return s
}

func TestMatch(t *testing.T) {
	subjects := []Subject{
		subject(pumps, "pumps", spec.Minor, int64(1), "north", "own"),
		subject(pumps, "pumps", spec.Critical, int64(2), nil, "own"),
		subject(doors, "doors", spec.Major, "1", "front"),
	}
	cases := []struct{ condition, want string }{
		{"", "012"},
		{"severity >= 'major'", "12"},
		{"'info' < (severity) <= 'MAJOR'", "02"},
		{"severity NOT BETWEEN 'minor' AND 'major'", "1"},
		{"severity IN ('minor', 'critical') AND severity LIKE 'm%'", "0"},
		{"site = 'north'", "0"},
		{"site IS NULL", "12"},
		{"NOT site = 'north'", ""},
		{"site = 'north' OR engine = 'doors'", "02"},
		{"engine = 'pumps' AND line = 02", "1"},
		{"line = '1'", "02"},
		{"line > 1 OR id = 'front'", "12"}, // a door's line is text, and counts as NULL here
		{"message = 'text' -- the built-in name wins", "012"},
		{"nothing", ""},
	}
	var conditions []*Condition
	for _, c := range cases {
		parsed, err := Parse(spec.Text{Value: c.condition}, false)
		if err != nil {
			t.Fatal(c.condition, err)
		}
		conditions = append(conditions, parsed)
	}
	got := make([][]byte, len(cases))
	NewSet(conditions).Match(subjects, func(subject, condition int) { got[condition] = append(got[condition], byte('0'+subject)) })
	for i, c := range cases {
		if slices.Sort(got[i]); string(got[i]) != c.want {
			t.Errorf("%s is true of %q, not %q", c.condition, got[i], c.want)
		}
	}
	// The index has spared the alarms of doors the conditions that need another value.
	if _, tried := conditions[9].bound[doors]; tried {
		t.Errorf("%s was tried on a door", cases[9].condition)
	}
}

func TestCheck(t *testing.T) {
	for condition, want := range map[string]string{
		"line > 1":                       `does not fit the alarms of engine "doors"`,
		"engine = 'pumps' AND line > 1":  "",
		"sight = 'north'":                `"sight"`,
		"site > 1":                       "42804",
		"metric > 1":                     "42804",
		"prev(line) IS NULL":             "42803",
		"severity = 'grave'":             "42P17",
		"line = 1 AND AND severity = ''": "42601",
	} {
		c, err := Parse(spec.Text{Value: condition, Position: 10}, false)
		var warnings []sqlerr.Notice
		if err == nil {
			warnings, err = c.Check(map[string]column.Schema{"pumps": pumps.Fields, "doors": doors.Fields})
		}
		got := ""
		if err != nil {
			got = string(sqlerr.From(err).Code)
		} else if len(warnings) > 0 {
			got = warnings[0].Message
		}
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s gives %q (%v), not %q", condition, got, err, want)
		}
	}
}
