package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"tocsin/tests/detection/labeled"
	"tocsin/tests/server"
)

// database is a connection to the server that computes all scores.
type database struct {
	ctx    context.Context
	client *server.Client
}

// load makes a table of series that have the same signals. A row has its series'
// place, its own number n and its time.
func (db database) load(table string, set []*labeled.Series) error {
	columns := "series int, n int, ts timestamptz"
	for i := range set[0].Signals {
		columns += ", " + signalName(i) + " float8"
	}
	if _, err := db.client.Exec(db.ctx, fmt.Sprintf("CREATE TABLE %s (%s)", table, columns)); err != nil {
		return err
	}
	var text []byte
	for place, s := range set {
		for row, t := range s.Times {
			text = append(strconv.AppendInt(text, int64(place), 10), ',')
			text = append(strconv.AppendInt(text, int64(row), 10), ',')
			text = t.UTC().AppendFormat(text, time.RFC3339)
			for _, signal := range s.Signals {
				text = strconv.AppendFloat(append(text, ','), signal[row], 'g', -1, 64)
			}
			text = append(text, '\n')
		}
	}
	_, err := db.client.PgConn().CopyFrom(db.ctx, bytes.NewReader(text), "COPY "+table+" FROM STDIN (FORMAT csv)")
	return err
}

// backtest shows visit the value of an expression, which must be a number, on each row
// of a table where it is at least least.
func (db database) backtest(table, expression string, least float64, zone string, visit func(series, row int, value float64)) error {
	// Only a call has its value in the evidence, and move(x, 0) is x.
	call := "move(" + expression + ", 0)"
	rows, err := db.client.Query(db.ctx, fmt.Sprintf(`SELECT series, evidence FROM tocsin.backtest($$
		CREATE ANOMALY ENGINE t ON %s INTO o TIME ts KEY (series) METRICS (%s >= %g AND n >= 0) WITH (time_zone = '%s')$$)`, table, call, least, zone))
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var series int
		var text []byte
		if err := rows.Scan(&series, &text); err != nil {
			return err
		}
		var evidence map[string]float64
		if err := json.Unmarshal(text, &evidence); err != nil || len(evidence) != 2 {
			return fmt.Errorf("the evidence %s is not two numbers", text)
		}
		visit(series, int(evidence["n"]), evidence[call])
	}
	return rows.Err()
}

func (db database) hits(table, score string, set []*labeled.Series) (labeled.Hits, error) {
	hits := labeled.Hits{}
	return hits, db.backtest(table, score, labeled.LowestThreshold, "UTC", func(series, row int, value float64) {
		hits[set[series]] = append(hits[set[series]], labeled.Hit{Row: row, Score: value})
	})
}

// values returns an expression's value on each row of a table's one series, with NaN for NULL.
func (db database) values(table, expression, zone string, rows int) ([]float64, error) {
	values := slices.Repeat([]float64{math.NaN()}, rows)
	return values, db.backtest(table, expression, -math.MaxFloat64, zone, func(_, row int, value float64) { values[row] = value })
}
