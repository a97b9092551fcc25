package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"tocsin/tests/server"
)

func (b *bench) groupBy() (results []result, err error) {
	rows := b.standardRows(fleetRows)
	data, want := standard.csv(rows), newPlainLoop(standard).apply(rows)
	ours, err := b.openTocsin(standard)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, ours.close()) }()
	theirs, err := b.openPostgres()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, theirs.close()) }()
	if err := cmp.Or(ours.copy("csv", data), ours.check(len(rows), want),
		theirs.copy("csv", data), theirs.exec("VACUUM ANALYZE sensor", "CHECKPOINT")); err != nil {
		return nil, err
	}
	for _, group := range [][2]string{{"device", "deviceid"}, {"minute", "date_trunc('minute', ts)"}} {
		sql := "SELECT " + group[1] + ", count(*), avg(temperature), max(temperature) FROM sensor GROUP BY 1 ORDER BY 1"
		answer, err := theirs.client.Text(b.ctx, sql)
		if err != nil {
			return nil, err
		}
		r, err := result{
			measure: fmt.Sprintf("`GROUP BY` %s, %s rows", group[0], count(len(rows))), unit: "rows/s", against: "PostgreSQL", target: target{least: 3},
		}.sampled(b.runs, ours.scanRate(sql, len(rows), answer), theirs.scanRate(sql, len(rows), answer))
		if err != nil {
			return nil, err
		}
		results = append(results, r...)
	}
	return results, nil
}

func (d *database) scanRate(sql string, rows int, answer []string) func() (float64, error) {
	return func() (float64, error) {
		took, err := d.ask(sql, answer)
		return float64(rows) / took, err
	}
}

// ask times a query, which must give the answer.
func (d *database) ask(sql string, answer []string) (float64, error) {
	var got []string
	took, err := seconds(func() (err error) {
		got, err = d.client.Text(d.ctx, sql)
		return err
	})
	if err == nil && !slices.Equal(got, answer) {
		err = fmt.Errorf("%s: %s", sql, server.Diff(got, answer))
	}
	return took, err
}

// diskSpace takes one sample of each, since sizes hardly vary.
func (b *bench) diskSpace() ([]result, error) {
	space := func(how string, most float64, rows []reading, write func(*database) error) ([]result, error) {
		r := result{measure: fmt.Sprintf("on disk after a clean stop, %s rows %s", count(len(rows)), how), unit: "B/row", target: target{most: most}}
		return b.versus(r, 1, func(d *database) (float64, error) {
			if err := cmp.Or(write(d), d.check(len(rows), newPlainLoop(standard).apply(rows))); err != nil {
				return 0, err
			}
			size, err := d.size()
			return float64(size) / float64(len(rows)), err
		})
	}
	many, few := b.standardRows(fleetRows), b.standardRows(30_000)
	copied, err := space("by `COPY`", 1.0/8, many, func(d *database) error { return d.copy("binary", binaryCopy(many)) })
	if err != nil {
		return nil, err
	}
	single, err := space("one at a time", 1.0/4, few, func(d *database) error { return d.exec(inserts(few, 1)...) })
	return append(copied, single...), err
}

// size is that of PostgreSQL's table alone, or of all tocsin's files once it has stopped.
func (d *database) size() (size int64, err error) {
	if d.tocsin == nil {
		return d.number("SELECT pg_total_relation_size('sensor')")
	}
	if err := d.tocsin.Stop(); err != nil {
		return 0, err
	}
	err = filepath.WalkDir(d.tocsin.Dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			size += info.Size()
		}
		return err
	})
	return size, err
}
