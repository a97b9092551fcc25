package engines

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tocsin/tests/model"
	"tocsin/tests/server"
)

var morning = model.At("2024-03-04 08:00:00")

// onSensors returns an engine with the three kinds of metric.
func onSensors(timeType model.Type, window, step int64) *model.Definition {
	return &model.Definition{
		Kind: model.Anomaly, Name: "plant", Source: "sensor", Output: "alerts", Time: "ts", Keys: []string{"deviceid"},
		Columns: []model.Column{{Name: "deviceid", Type: model.Int}, {Name: "ts", Type: timeType}, {Name: "temperature", Type: model.Real}},
		Window:  window, Step: step,
		Metrics: metrics("sum(temperature > 40) > 1", "temperature > avg(temperature) + 10.137", "deltas(temperature) < -20"),
	}
}

// readings returns a row from each device at each of some times, from morning on.
func readings(devices, times int, apart int64) []model.Row {
	random := rand.New(rand.NewPCG(1, 2))
	var rows []model.Row
	for at := range int64(times) {
		for device := range int64(devices) {
			rows = append(rows, model.Row{device, morning + at*apart, 15 + float64(random.IntN(120))/4})
		}
	}
	return rows
}

func TestKillsBetweenStatementsChangeNothing(t *testing.T) {
	t.Parallel()
	def := onSensors(model.Seconds, 90*model.Second, 45*model.Second)
	def.Metrics[0].For = model.Minute
	rows := readings(3, 60, 7*model.Second)
	rows[100][1] = morning // late
	statements := []string{def.TableSQL(), def.SQL(),
		"CREATE ANOMALY ENGINE storm ON alerts INTO storms TIME ts KEY (deviceid) METRICS (type = prev(type))"}
	for batch := range slices.Chunk(rows, 23) {
		statements = append(statements, def.InsertSQL(batch))
	}
	everything := `SELECT _offset, * FROM sensor; SELECT _offset, * FROM alerts; SELECT _offset, * FROM storms;
		SELECT name, origin, keys, rows_in, rows_late, rows_out, next_offset FROM tocsin.engines ORDER BY name;
		SELECT * FROM tocsin.active_alerts ORDER BY engine, key::text, type`
	play := func(t *testing.T, killAfter func(statement int) bool) []string {
		s := server.Start(t, server.Options{})
		conn := s.Connect(t)
		for i, statement := range statements {
			if conn.Exec(statement); killAfter(i) {
				conn = s.Crash(t, 0)
			}
		}
		conn.Expect(def.AlertsSQL(), modelled(t, def, rows)...)
		conn.Expect("SELECT count(*) > 0 FROM storms", "t")
		return conn.Rows(everything)
	}
	want := play(t, func(int) bool { return false })
	for after := range len(statements) + 1 { // the last round kills after each
		t.Run(fmt.Sprint(after), func(t *testing.T) {
			if diff := server.Diff(play(t, func(i int) bool { return i == after || after == len(statements) }), want); diff != "" {
				t.Error(diff)
			}
		})
	}
}

// The whole fleet warms by 0.1 a second, and from the first minute on one device
// gains 0.2 a second more. Noise is within 2 a reading, so a mean of ten is well
// within 3 of the median, except that device's.
func TestPipelineFindsTheDriftingDevice(t *testing.T) {
	t.Parallel()
	const devices, drifter, seconds = 1000, 617, 126
	play := func(kills bool) []string {
		s := server.Start(t, server.Options{})
		conn := s.Connect(t)
		conn.Exec(`CREATE TABLE raw (device int, ts timestamp(0), celsius float8);
			CREATE TIMESERIES ENGINE smooth ON raw INTO means TIME ts KEY (device) WINDOW '10s' METRICS (avg(celsius) AS mean);
			CREATE CROSSSECTION ENGINE fleet ON means INTO distances TIME ts KEY (device) METRICS (mean - med(mean) AS distance);
			CREATE ANOMALY ENGINE odd ON distances INTO alerts TIME ts KEY (device) METRICS (abs(distance) > 4 AS 'drifting')
				WITH (emit = 'changes')`)
		random := rand.New(rand.NewPCG(3, 4))
		var batch strings.Builder
		for second := range int64(seconds) {
			for device := range devices {
				celsius := 20 + 0.1*float64(second) + 4*(random.Float64()-0.5)
				if device == drifter {
					celsius += 0.2 * float64(max(0, second-60))
				}
				fmt.Fprintf(&batch, "%d,%s,%.2f\n", device, model.Seconds.Format(morning+second*model.Second), celsius)
			}
			if second%7 == 6 {
				conn.Copy("COPY raw FROM STDIN CSV", strings.NewReader(batch.String()))
				if batch.Reset(); kills && second%3 == 0 {
					conn = s.Crash(t, 0)
				}
			}
		}
		conn.Expect("SELECT device, metric, state FROM alerts", fmt.Sprint(drifter, "|drifting|firing"))
		conn.Expect("SELECT count(*) FROM distances", fmt.Sprint(seconds/10*devices))
		return conn.Rows("SELECT * FROM means; SELECT * FROM distances; SELECT * FROM alerts; SELECT * FROM fleet")
	}
	if diff := server.Diff(play(true), play(false)); diff != "" {
		t.Error(diff)
	}
}
