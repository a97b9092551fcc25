package calendar_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"tocsin/engine/calendar"
	"tocsin/engine/spec"
	"tocsin/engine/timeseries"
	"tocsin/storage/column"
	"tocsin/tests/postgres"
	"tocsin/tests/server"
	"tocsin/tests/story"
)

func TestStories(t *testing.T) { story.Run(t, spec.TimeSeries, timeseries.New) }

// There is a row in the first and in the last second of every half hour, so a bound that is
// wrong by a second changes a count.
func TestWindowsAgreeWithDateTrunc(t *testing.T) {
	reference := server.Connect(t, postgres.Start(t).URL())
	const from, to = 1640995200, 1735689600 // 2022 to 2024
	reference.Exec(fmt.Sprintf(`SET TimeZone = 'UTC'; CREATE UNLOGGED TABLE r AS
		SELECT to_timestamp(g + s) AS ts FROM generate_series(%d, %d, 1800) g, (VALUES (0), (1799)) v(s)`, from, to))
	for _, zone := range []string{"Europe/Berlin", "America/New_York", "Asia/Kolkata", "Australia/Lord_Howe", "America/Santiago"} {
		for _, unit := range []string{"day", "week", "month"} {
			def, input := story.Define(t, spec.TimeSeries, fmt.Sprintf("ON ts timestamptz(0)\nKEY\nWINDOW '1 %s'\nMETRIC count(*)\n"+
				"WITH calendar true\nWITH label 'start'\nWITH time_zone '%s'", unit, zone))
			engine, _, err := timeseries.New(def, input)
			if err != nil {
				t.Fatal(err)
			}
			rows, out := column.NewBatch(input), story.NewCollector(engine, column.BatchRows)
			for at := int64(from); at <= to; at += 1800 {
				rows.Columns[0].Ints = append(rows.Columns[0].Ints, at*1e6, (at+1799)*1e6)
			}
			out.Commit(engine, rows, spec.Clock{Wall: to * 1e6})
			want := reference.Rows(fmt.Sprintf("SELECT date_trunc('%s', ts, '%s'), count(*) FROM r GROUP BY 1 ORDER BY 1", unit, zone))
			want = want[:len(want)-1] // which is still open
			if got := out.Take(); len(got) < 35 || !slices.Equal(got, want) {
				t.Errorf("%ss in %s:\ngot  %q\nwant %q", unit, zone, got, want)
			}
		}
	}
}

func TestEveryTimeLiesBetweenItsBounds(t *testing.T) {
	start, hour := time.Date(2011, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro(), time.Hour.Microseconds()
	for _, name := range []string{"Pacific/Apia", "Antarctica/Troll", "America/Havana", "Australia/Lord_Howe"} {
		zone, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		for _, g := range []*calendar.Grid{calendar.Every(3*hour/2, calendar.Monday, zone), calendar.Monthly(5, calendar.Monday+50*hour, zone)} {
			times := []int64{-200_000_000_000 * 1e6, calendar.Last}
			for at := start; at < start+370*24*hour; at += hour / 2 {
				times = append(times, at)
			}
			for _, at := range times {
				if n := g.Index(at); g.Bound(n) > at || g.Bound(n+1) <= at {
					t.Fatalf("in %s, %d is not from %d up to %d", name, at, g.Bound(n), g.Bound(n+1))
				}
			}
		}
	}
}
