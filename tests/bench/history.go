package main

import (
	"cmp"
	"fmt"
	"slices"

	"tocsin/tests/server"
)

// history is a stream's rows as commits of CSV, and a query for its last minute.
type history struct {
	commits [][]byte
	rows    int
	want    *plainLoop
	query   string
	answer  []string
}

// historySample has rows a second, MiB, and milliseconds.
type historySample struct{ rate, memory, query, recovery float64 }

func newHistory(rows []reading, perCommit int) *history {
	h := &history{rows: len(rows), want: newPlainLoop(standard).apply(rows)}
	for some := range slices.Chunk(rows, perCommit) {
		h.commits = append(h.commits, standard.csv(some))
	}
	minute := rows[max(0, len(rows)-60*fleetDevices):]
	hottest := slices.MaxFunc(minute, func(a, b reading) int { return cmp.Compare(a.temperature, b.temperature) })
	h.query = fmt.Sprintf("SELECT count(*), max(temperature) FROM sensor WHERE ts >= '%s'", new(speller).time(minute[0].second))
	h.answer = []string{fmt.Sprintf("%d|%v", len(minute), hottest.temperature)}
	return h
}

// sample kills the server right after the last commit, and checks what it recovers.
func (h *history) sample(d *database) (s historySample, err error) {
	took, err := seconds(func() error { return d.copy("csv", h.commits...) })
	if err != nil {
		return s, err
	}
	peak, err := d.peakMemory()
	if err != nil {
		return s, err
	}
	d.tocsin.Kill()
	d.client.Close(d.ctx)
	recovery, err := seconds(func() (err error) {
		if err := d.tocsin.Restart(); err != nil {
			return err
		}
		if d.client, err = server.Dial(d.ctx, d.url); err != nil {
			return err
		}
		return d.exec(h.query)
	})
	if err != nil {
		return s, err
	}
	queries := make(samples, 21)
	for i := range queries {
		if queries[i], err = d.ask(h.query, h.answer); err != nil {
			return s, err
		}
	}
	return historySample{float64(h.rows) / took, peak / (1 << 20), 1000 * queries.median(), 1000 * recovery}, d.check(h.rows, h.want)
}

func (b *bench) longHistory() (results []result, err error) {
	rows, perCommit := b.standardRows(10*fleetRows), b.scaled(100_000, 1)
	long, short := newHistory(rows, perCommit), newHistory(rows[:b.scaled(fleetRows, fleetDevices)], perCommit)
	ours, theirs, err := alternate(b.fewRuns(), using(b.tocsinWith(standard), long.sample), using(b.tocsinWith(standard), short.sample))
	add := func(what, unit string, t target, field func(historySample) float64) {
		results = append(results, result{
			measure: count(long.rows) + " rows" + what, unit: unit, against: count(short.rows) + " rows", target: t,
			ours: pick(ours, field), theirs: pick(theirs, field),
		})
	}
	add(" in commits of "+count(perCommit), "rows/s", target{least: 0.75}, func(s historySample) float64 { return s.rate })
	add(": peak memory", "MiB", target{most: 1.25}, func(s historySample) float64 { return s.memory })
	add(": a query for the last minute", "ms", target{most: 2}, func(s historySample) float64 { return s.query })
	add(": from a start after `kill -9` to an answer", "ms", target{most: 2}, func(s historySample) float64 { return s.recovery })
	return results, err
}
