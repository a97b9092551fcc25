package engines

import (
	"encoding/csv"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tocsin/tests/model"
	"tocsin/tests/need"
	"tocsin/tests/server"
)

func metrics(texts ...string) []model.Metric {
	return mapped(texts, func(text string) model.Metric { return model.Metric{Expr: model.Parse("%s", text)} })
}

// modelled returns the rows that the model gives for def.AlertsSQL.
func modelled(t *testing.T, def *model.Definition, rows []model.Row) []string {
	t.Helper()
	outputs, sure := model.Run(def, rows)
	if !sure || len(outputs) == 0 {
		t.Fatalf("%s\nthe model has %d rows, and is sure of them: %v", def.SQL(), len(outputs), sure)
	}
	return def.Lines(outputs)
}

func onReadings(name string, metrics ...model.Metric) *model.Definition {
	return &model.Definition{
		Kind: model.Anomaly, Name: name, Source: "readings", Output: name + "_alerts", Time: "ts", Metrics: metrics,
		Columns: []model.Column{{Name: "ts", Type: model.Seconds}, {Name: "value", Type: model.Float}},
	}
}

// loadReadings copies a file of the benchmark, as it is, into a new server with
// these engines, and returns a connection, the rows and what psql warned of.
func loadReadings(t *testing.T, file string, engines ...*model.Definition) (*server.Conn, []model.Row, string) {
	path := need.Shared(t, "data", "nab", file+"_system_failure.csv")
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	records, err := csv.NewReader(strings.NewReader(string(text))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	rows := mapped(records[1:], func(record []string) model.Row {
		value, err := strconv.ParseFloat(record[1], 64)
		if err != nil {
			t.Fatal(err)
		}
		return model.Row{model.At(record[0]), value}
	})
	s := server.Start(t, server.Options{})
	conn := s.Connect(t)
	conn.Exec(engines[0].TableSQL())
	for _, def := range engines {
		conn.Exec(def.SQL())
	}
	warnings := s.Psql(t, `\copy readings FROM `+literal(path)+` CSV HEADER`).Stderr
	conn.Expect("SELECT count(*) FROM readings", fmt.Sprint(len(rows)))
	return conn, rows, warnings
}

func TestRealReadings(t *testing.T) {
	t.Parallel()
	for file, limits := range map[string]struct{ row, mean float64 }{
		"machine_temperature": {20, 50}, "ambient_temperature": {60, 63}, "ec2_request_latency": {39, 44.5},
	} {
		t.Run(file, func(t *testing.T) {
			rules := metrics(fmt.Sprint("value < ", limits.row), fmt.Sprint("avg(value) < ", limits.mean), "value < avg(value) - 4 * std(value)")
			every, changes := onReadings("noisy", rules...), onReadings("quiet", slices.Clone(rules)...)
			changes.Changes = true
			changes.Metrics[1].For, changes.Metrics[2].Cooldown = 2*model.Hour, model.Day
			changes.Metrics[0].Until = model.Parse("value > %v", limits.mean)
			for _, def := range []*model.Definition{every, changes} {
				def.Window, def.Step = 6*model.Hour, model.Hour
			}
			conn, rows, warnings := loadReadings(t, file, every, changes)
			for _, def := range []*model.Definition{every, changes} {
				conn.Expect(def.AlertsSQL(), modelled(t, def, rows)...)
				conn.Expect("SELECT * FROM tocsin.backtest('"+def.Name+"')", conn.Rows("SELECT * FROM "+def.Output)...)
			}
			conn.Expect("SELECT DISTINCT type FROM noisy_alerts ORDER BY 1", "0", "1", "2")

			if file != "machine_temperature" {
				if warnings != "" {
					t.Errorf("the file is in order, but psql printed %s", warnings)
				}
				return
			}
			conn.Expect("SELECT count(*) > 0 FROM noisy_alerts WHERE ts::date = '2014-02-08'", "t")
			if strings.Count(warnings, "WARNING") != 1 || !strings.Contains(warnings, "late") {
				t.Errorf("the step back in time drew %q", warnings)
			}
		})
	}
}

func TestSilenceFindsTheTenGapsInRealReadings(t *testing.T) {
	t.Parallel()
	conn, rows, _ := loadReadings(t, "ambient_temperature", onReadings("gaps", model.Metric{Silent: model.Hour}))
	var gaps []string
	for i, row := range rows[1:] {
		if due := rows[i][0].(int64) + model.Hour; row[0].(int64) > due {
			gaps = append(gaps, model.Seconds.Format(due))
		}
	}
	if len(gaps) != 10 {
		t.Fatalf("the file has %d gaps", len(gaps))
	}
	conn.Expect("SELECT ts FROM gaps_alerts", gaps...)
	conn.Expect("SELECT ts FROM tocsin.backtest('gaps')", gaps...)
}
