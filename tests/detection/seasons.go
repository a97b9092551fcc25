package main

import (
	"fmt"
	"math"
	"slices"
	"time"

	"tocsin/tests/detection/labeled"
)

// season is a series of NAB that repeats, with its period.
type season struct {
	series, period string
	days           int
}

var seasons = []season{
	{"realKnownCause/nyc_taxi", "1 week", 7},
	{"realKnownCause/nyc_taxi", "1 day", 1},
	{"realKnownCause/ambient_temperature_system_failure", "1 day", 1},
	{"realKnownCause/cpu_utilization_asg_misconfiguration", "1 day", 1},
	{"realTweets/Twitter_volume_AMZN", "1 day", 1},
	{"realAdExchange/exchange-2_cpm_results", "1 day", 1},
	{"realTraffic/occupancy_6005", "1 day", 1},
	{"artificialNoAnomaly/art_daily_small_noise", "1 day", 1},
	{"artificialWithAnomaly/art_daily_jumpsup", "1 day", 1},
}

// forecastErrors returns the mean error of expected, and that of the value at the same time on
// the clock one period before, over the rows that have both. The series' times are read as those of a zone.
func (db database) forecastErrors(s season, nab []*labeled.Series, zone string) (ours, plain float64, err error) {
	location, err := time.LoadLocation(zone)
	if err != nil {
		return 0, 0, err
	}
	series := nab[slices.IndexFunc(nab, func(c *labeled.Series) bool { return c.Name == s.series })]
	local := &labeled.Series{Signals: series.Signals}
	for _, t := range series.Times {
		local.Times = append(local.Times, time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, location))
	}
	if err := db.load("season", []*labeled.Series{local}); err != nil {
		return 0, 0, err
	}
	expected, err := db.values("season", fmt.Sprintf("expected(v, '%s')", s.period), zone, len(local.Times))
	if err != nil {
		return 0, 0, err
	}
	earlier, rows := map[time.Time]float64{}, 0.0
	for i, x := range series.Signals[0] {
		if before, known := earlier[series.Times[i].AddDate(0, 0, -s.days)]; known && !math.IsNaN(expected[i]) {
			ours, plain, rows = ours+math.Abs(x-expected[i]), plain+math.Abs(x-before), rows+1
		}
		earlier[series.Times[i]] = x
	}
	_, err = db.client.Exec(db.ctx, "DROP TABLE season")
	return ours / rows, plain / rows, err
}
