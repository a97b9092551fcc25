// Command detection measures how well the detectors find labeled anomalies, beside
// plain rules. It loads public data into a server that it starts, reads the scores
// with backtests, and prints Markdown tables. It also draws the manual's plots.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"

	"tocsin/tests/detection/labeled"
	"tocsin/tests/need"
	"tocsin/tests/server"
)

func main() {
	root, _ := need.Root() // outside the repository, the flags must say where things are
	data := flag.String("data", filepath.Join(root, "..", "shared", "data"), "the `folder` that has nab, aiops and skab")
	plots := flag.String("plots", "", "draw the manual's plots into this `folder`, and measure nothing")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	err := withDatabase(ctx, func(db database) error {
		if *plots != "" {
			return db.drawPlots(*plots)
		}
		return db.report(os.Stdout, *data)
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, "detection:", err)
		os.Exit(1)
	}
}

func withDatabase(ctx context.Context, use func(database) error) (err error) {
	dir, err := os.MkdirTemp("", "tocsin-detection")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	s, err := server.Launch(server.Options{Dir: dir})
	if err != nil {
		return err
	}
	defer s.Kill()
	client, err := server.Dial(ctx, s.URL())
	if err != nil {
		return err
	}
	return use(database{ctx, client})
}

func (db database) report(w io.Writer, data string) error {
	fmt.Fprint(w, "| set | score | all files | threshold | at 3 | tuning files | held-out files |\n| --- | --- | --- | --- | --- | --- | --- |\n")
	var nab []*labeled.Series
	for _, set := range sets {
		series, err := set.read(data)
		if err != nil {
			return err
		}
		if err := db.load(set.table, series); err != nil {
			return err
		}
		if set.table == "nab" {
			nab = series
		}
		for _, rule := range set.rules {
			hits, err := db.hits(set.table, rule.score, series)
			if err != nil {
				return err
			}
			fmt.Fprintf(w, "| %s | %s | %s |\n", set.name, rule.title(), set.figures(hits, series))
		}
	}
	fmt.Fprint(w, "\n| series | period | error of `expected` | of one period ago | ratio |\n| --- | --- | --- | --- | --- |\n")
	for _, s := range seasons {
		ours, plain, err := db.forecastErrors(s, nab, "UTC")
		if err != nil {
			return err
		}
		fmt.Fprintf(w, "| %s | %s | %.4g | %.4g | %.2f |\n", filepath.Base(s.series), s.period, ours, plain, ours/plain)
	}
	return nil
}
