package main

import (
	"cmp"
	"slices"
)

// load fills in a row with the rates at which both servers take rows by write.
func (b *bench) load(measure string, least float64, rows []reading, write func(*database) error) ([]result, error) {
	want := newPlainLoop(standard).apply(rows)
	return b.versus(result{measure: measure, unit: "rows/s", target: target{least: least}}, b.runs, func(d *database) (float64, error) {
		took, err := seconds(func() error { return write(d) })
		return float64(len(rows)) / took, cmp.Or(err, d.check(len(rows), want))
	})
}

func (b *bench) standardRows(n int) []reading {
	return standard.readings(b.scaled(n, fleetDevices), 0, 1)
}

func (b *bench) csvCopy() ([]result, error) {
	rows := b.standardRows(fleetRows)
	data := standard.csv(rows)
	return b.load("CSV `COPY`, "+count(len(rows))+" rows", 4, rows, func(d *database) error { return d.copy("csv", data) })
}

func (b *bench) binaryCopy() ([]result, error) {
	rows := b.standardRows(fleetRows)
	data := binaryCopy(rows)
	return b.load("binary `COPY`, "+count(len(rows))+" rows", 3, rows, func(d *database) error { return d.copy("binary", data) })
}

func (b *bench) literalInserts() ([]result, error) {
	rows := b.standardRows(500_000)
	statements := inserts(rows, 1000)
	return b.load("`INSERT` of 1,000 literal rows per statement", 3, rows, func(d *database) error { return d.exec(statements...) })
}

func inserts(rows []reading, each int) (statements []string) {
	for some := range slices.Chunk(rows, each) {
		statements = append(statements, insertSQL(some))
	}
	return statements
}
