package detectcall_test

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"tocsin/engine/anomaly"
	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
	"tocsin/tests/detection/synthetic"
	"tocsin/tests/story"
)

const columns = "ON k int4, ts timestamptz, x float8, y float8, name text\n"

// evidence gives an engine rows of one key, and returns the evidence of its alerts.
func evidence(t *testing.T, definition string, rows int, row func(i int) string) (all []map[string]any) {
	t.Helper()
	def, input := story.Define(t, spec.Anomaly, definition)
	e, _, err := anomaly.New(def, input)
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for i := range rows {
		lines = append(lines, "1|"+row(i))
	}
	out := story.NewCollector(e, column.BatchRows)
	out.Commit(e, story.Parse(t, input, strings.Join(lines, "\n")), spec.Clock{Wall: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()})
	objects := out.Rows.Columns[e.Output().Index("evidence")]
	for i := range objects.Len() {
		var object map[string]any
		if err := json.Unmarshal(objects.Bytes(i), &object); err != nil {
			t.Fatal(err)
		}
		all = append(all, object)
	}
	return all
}

func stamp(micros int64) string { return time.UnixMicro(micros).UTC().Format(time.DateTime) + "+00" }

func near(got any, want, within float64) bool {
	x, isNumber := got.(float64)
	return isNumber && math.Abs(x-want) <= within
}

func TestScoresSayWhy(t *testing.T) {
	x, y := synthetic.Gaussian.Generate(1, 1010).Shifted(1000, 1010, 30), synthetic.Gaussian.Generate(2, 1010)
	row := func(i int) string { return fmt.Sprintf("%s|%v|%v|a", stamp(x.Times[i]), x.Values[i], y.Values[i]) }
	for call, kind := range map[string]string{"spike_score(x)": "jump up", "ANOMALY_SCORE( x )": "jump up", "change_score(x)": "shift up"} {
		got := evidence(t, columns+"METRIC "+call+" > 3.5", 1010, row)[0]
		if len(got) != 4 || !near(got[call], 6, 2.5) || got[call+".kind"] != kind || !near(got[call+".usual_low"], 47, 2) || !near(got[call+".usual_high"], 53, 2) {
			t.Errorf("%s: %v", call, got)
		}
	}
	// The two calls are one computation, and each quotes its own spelling.
	got := evidence(t, columns+"METRIC joint_score(y, pow(x,  1)) > 4 AND joint_score(y, power(x, 1)) > 4", 1010, row)[0]
	if len(got) != 4 || got["joint_score(y, pow(x, 1)).blame"] != "pow(x, 1)" || got["joint_score(y, power(x, 1)).blame"] != "power(x, 1)" {
		t.Error(got)
	}
	if got := evidence(t, columns+"METRIC mmax(spike_score(x), 2) > 4", 1010, row)[0]; len(got) != 1 {
		t.Errorf("a call within another adds evidence: %v", got)
	}
	for key, value := range evidence(t, columns+"METRIC isNull(anomaly_score(x))", 1, row)[0] {
		if value != nil {
			t.Errorf("%s is %v before anything is learned", key, value)
		}
	}
}

func TestNullIsPassedOver(t *testing.T) {
	x := synthetic.Daily.Generate(1, 700)
	for _, call := range []string{"anomaly_score(x)", "spike_score(x)", "change_score(x)", "joint_score(y, x)", "expected(x, '1 day')", "time_to(x, 99, '2 hours')"} {
		definition := columns + "METRIC " + call + " IS NOT NULL"
		row := func(i int) string { return fmt.Sprintf("%s|%v|%d|a", stamp(x.Times[i]), x.Values[i], i%7) }
		want := evidence(t, definition, 700, row)
		got := evidence(t, definition, 1400, func(i int) string {
			if i%2 == 0 {
				return row(i / 2)
			}
			return stamp(x.Times[i/2]) + "|" + []string{"NULL", "NaN", "Infinity"}[i%3] + "|1|a"
		})
		if len(want) == 0 || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%s: %d results with NULLs between, and %d without", call, len(got), len(want))
		}
	}
}

// A shift runs from 6 to 14 on the clocks of Berlin, which change on 31 March and 27 October.
func TestExpectedFollowsTheWallClock(t *testing.T) {
	berlin, err := column.LoadZone("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	for _, start := range []time.Time{time.Date(2024, 3, 20, 0, 0, 0, 0, berlin), time.Date(2024, 10, 16, 0, 0, 0, 0, berlin)} {
		row := func(i int) string {
			at, load := start.Add(time.Duration(i)*15*time.Minute), 10
			if at.Hour() >= 6 && at.Hour() < 14 {
				load = 50
			}
			return fmt.Sprintf("%s|%d|0|a", stamp(at.UnixMicro()), load)
		}
		for _, period := range []string{"1 day", "1 week"} {
			metric := fmt.Sprintf("METRIC abs(x - expected(x, '%s')) > 0.01\n", period)
			if got := evidence(t, columns+metric+"WITH time_zone 'Europe/Berlin'", 20*96, row); len(got) > 0 {
				t.Errorf("%s from %v: %d misses, such as %v", period, start, len(got), got[0])
			}
			if got := evidence(t, columns+metric, 20*96, row); len(got) == 0 {
				t.Errorf("%s from %v: no misses in UTC", period, start)
			}
		}
	}
}

func TestBandSaysWhatWasExpected(t *testing.T) {
	x := synthetic.Daily.Generate(1, 8*synthetic.Day+1)
	x.Values[8*synthetic.Day] = 99
	got := evidence(t, columns+"METRIC x > 90 AND expected_low(x, '1 day', 2) < expected(x, '1 day') AND x > expected_high(x, interval '1 day')", len(x.Values),
		func(i int) string { return fmt.Sprintf("%s|%v|0|a", stamp(x.Times[i]), x.Values[i]) })[0]
	value, high := got["expected(x, '1 day')"], got["expected_high(x, interval '1 day')"]
	if !near(value, 50, 1.5) || !near(high, 54.5, 2) || got["expected(x, '1 day').high"] != high || got["expected_high(x, interval '1 day').expected"] != value ||
		got["expected_low(x, '1 day', 2)"].(float64) <= got["expected(x, '1 day').low"].(float64) {
		t.Error(got)
	}
}

// The level rises by 1 a row, and is 20 short of the limit at the last.
func TestTimeToWithEachKindOfTime(t *testing.T) {
	for _, c := range []struct {
		timeType, w, soon, slope string
		at                       func(i int) string
		want, rise               any
	}{
		{"timestamptz", "'6 hours'", "'10 hours 1 second'", "per_hour", func(i int) string { return stamp(int64(i) * 1800e6) }, "10:00:00", 2.0},
		{"date", "'12 days'", "'481 hours'", "per_hour", func(i int) string { return stamp(int64(i) * 86400e6)[:10] }, "20 days", 1.0 / 24},
		{"int8", "120", "201", "per_unit", func(i int) string { return fmt.Sprint(10 * i) }, 200.0, 0.1},
	} {
		call := "time_to(x, y, " + c.w + ")"
		got := evidence(t, "ON k int4, ts "+c.timeType+", x int4, y int4\nMETRIC "+call+" < "+c.soon, 76, func(i int) string { return fmt.Sprintf("%s|%d|95", c.at(i), i) })
		if len(got) != 1 || !near(got[0][call+".level"], 75, 1e-9) || !near(got[0][call+"."+c.slope], c.rise.(float64), 1e-9) {
			t.Fatalf("%s: %v", c.timeType, got)
		}
		if want, isNumber := c.want.(float64); isNumber && !near(got[0][call], want, 1e-9) || !isNumber && got[0][call] != c.want {
			t.Errorf("%s: %v", c.timeType, got)
		}
	}
}

func TestRefusals(t *testing.T) {
	const byInteger = "ON k int4, ts int8, x float8\n"
	for definition, code := range map[string]sqlerr.Code{
		columns + "METRIC anomaly_score() > 3":                                 sqlerr.UndefinedFunction,
		columns + "METRIC anomaly_score(x, 5) > 3":                             sqlerr.UndefinedFunction,
		columns + "METRIC anomaly_score(name) > 3":                             sqlerr.DatatypeMismatch,
		columns + "METRIC spike_score(ts) > 3":                                 sqlerr.DatatypeMismatch,
		columns + "METRIC spike_score(x) FILTER (WHERE x > 0) > 3":             sqlerr.WrongObjectType,
		columns + "WINDOW 60\nSTEP 60\nMETRIC change_score(avg(x)) > 3":        sqlerr.GroupingError,
		columns + "METRIC joint_score(x) > 3":                                  sqlerr.UndefinedFunction,
		columns + "METRIC joint_score(x" + strings.Repeat(", y", 64) + ") > 3": sqlerr.UndefinedFunction,
		columns + "METRIC expected(x, 24) > 3":                                 sqlerr.DatatypeMismatch,
		columns + "METRIC expected(x, name) > 3":                               sqlerr.InvalidObjectDefinition,
		columns + "METRIC expected(x, NULL) > 3":                               sqlerr.InvalidObjectDefinition,
		columns + "METRIC expected(x, 'daily') > 3":                            sqlerr.InvalidObjectDefinition,
		columns + "METRIC expected(x, '1 month') > 3":                          sqlerr.InvalidObjectDefinition,
		columns + "METRIC expected(x, '-1 day') > 3":                           sqlerr.InvalidObjectDefinition,
		columns + "METRIC expected_low(x, '1 day', 0) > 3":                     sqlerr.InvalidObjectDefinition,
		columns + "METRIC expected_low(x, '1 day', 'a') > 3":                   sqlerr.DatatypeMismatch,
		columns + "METRIC time_to(x, name, '1 day') < '1 day'":                 sqlerr.DatatypeMismatch,
		byInteger + "METRIC expected(x, '1 day') > 3":                          sqlerr.DatatypeMismatch,
		byInteger + "METRIC time_to(x, 1, 4) < 3":                              sqlerr.InvalidObjectDefinition,
	} {
		_, _, err := anomaly.New(story.Define(t, spec.Anomaly, definition))
		if err == nil {
			t.Errorf("accepted: %s", definition)
		} else if e := sqlerr.From(err); e.Code != code || e.Hint == "" || e.Position == 0 {
			t.Errorf("%s: %#v, want %s with a hint and a position", definition, e, code)
		}
	}
}

// Every row's score is in the evidence, so any difference in a bit shows.
func TestRandomHistories(t *testing.T) {
	story.Random(t, spec.Anomaly, anomaly.New, "METRIC anomaly_score(x) >= 0",
		"METRIC spike_score(x) >= 0\nMETRIC change_score(x) >= 0\nMETRIC time_to(x, 200, '20 seconds') < '1 hour'")
}

// The larger detectors are too large for the random histories to undo.
func TestARollbackLeavesNoTrace(t *testing.T) {
	x := synthetic.Daily.Generate(1, 900)
	def, input := story.Define(t, spec.Anomaly, columns+"METRIC joint_score(x, y) >= 0\nMETRIC expected_high(x, '1 day') > 0")
	run := func(undo bool) []string {
		e, _, err := anomaly.New(def, input)
		if err != nil {
			t.Fatal(err)
		}
		out, now := story.NewCollector(e, column.BatchRows), spec.Clock{Wall: x.Times[len(x.Times)-1]}
		for i, value := range x.Values {
			if undo && i%7 == 0 {
				e.Begin()
				story.Muted().Commit(e, story.Parse(t, input, "1|"+stamp(x.Times[i]+3600e6)+"|999|5|a"), now)
				if !e.Rollback() {
					t.Fatal("one row could not be undone")
				}
			}
			out.Commit(e, story.Parse(t, input, fmt.Sprintf("1|%s|%v|%d|a", stamp(x.Times[i]), value, i%5)), now)
		}
		return out.Take()
	}
	if got, want := run(true), run(false); len(want) < 900 || !slices.Equal(got, want) {
		t.Errorf("%d results with rollbacks differ from the %d without", len(got), len(want))
	}
}
