package dialect_test

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"tocsin/tests/dialect/generate"
)

var (
	firstSeed = flag.Uint64("first", 0, "the first `seed` of TestGenerated")
	seedCount = flag.Uint64("queries", 1000, "how many queries TestGenerated runs")
	seedList  = flag.String("seeds", "", "the `seeds` for TestGenerated, joined by commas, in place of -first and -queries")
	runFor    = flag.Duration("for", 0, "end TestGenerated after this `duration`, even if seeds are left")
	reportTo  = flag.String("report", "", "a `file` to which TestGenerated writes every query that the servers did not both answer alike")
)

// The ways in which a query can turn out.
const (
	sameAnswer = "same answer"
	sameError  = "same error"
	// silent is another answer, or an answer to an invalid query. broken is an internal error or worse.
	silent = "SILENT"
	broken = "BROKEN"
	// refused is an error where PostgreSQL answers.
	refused = "refused"
	// spared is an answer where PostgreSQL fails on a value, which it may have computed without need.
	spared     = "spared"
	otherError = "other error"
)

// judge says how our answer compares with PostgreSQL's.
func judge(ours, theirs answer) (outcome, detail string) {
	switch {
	case ours.code == "lost" || ours.code == "57014" || strings.HasPrefix(ours.code, "XX"):
		return broken, ours.code + " " + ours.message
	case ours.code != "" && ours.code == theirs.code:
		return sameError, ours.message
	case ours.code != "" && theirs.code != "":
		return otherError, fmt.Sprintf("%s %s, want %s %s", ours.code, ours.message, theirs.code, theirs.message)
	case ours.code != "":
		return refused, ours.code + " " + ours.message
	case strings.HasPrefix(theirs.code, "42"):
		return silent, "answered, want " + theirs.code + " " + theirs.message
	case theirs.code != "":
		return spared, theirs.code + " " + theirs.message
	}
	if difference := compare(ours, theirs, ""); difference != "" {
		return silent, difference
	}
	return sameAnswer, ""
}

func chosenSeeds(t *testing.T) (seeds []uint64) {
	for text := range strings.FieldsFuncSeq(*seedList, func(r rune) bool { return r == ',' }) {
		seed, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			t.Fatal(err)
		}
		seeds = append(seeds, seed)
	}
	for i := uint64(0); *seedList == "" && i < *seedCount; i++ {
		seeds = append(seeds, *firstSeed+i)
	}
	return seeds
}

func TestGenerated(t *testing.T) {
	t.Parallel()
	p, zone := startEmptyPair(t), "UTC"
	for _, statement := range generate.Schema() {
		p.exec(statement)
	}
	p.theirs.Exec("ANALYZE")
	report, err := os.Create(cmp.Or(*reportTo, os.DevNull))
	if err != nil {
		t.Fatal(err)
	}
	defer report.Close()
	seeds, counts, started := chosenSeeds(t), map[string]int{}, time.Now()
	for i, seed := range seeds {
		if *runFor > 0 && time.Since(started) > *runFor {
			seeds = seeds[:i]
			break
		}
		q := generate.New(seed)
		if q.TimeZone != zone {
			zone = q.TimeZone
			p.exec("SET TimeZone = '" + zone + "'")
		}
		asked := query{sql: q.SQL, ordered: q.Ordered}
		ours := ask(p.ours, asked, 0)
		outcome, detail := judge(ours, ask(p.theirs, asked, 0))
		counts[outcome]++
		entry := fmt.Sprintf("%s, seed %d, %s: %.400s\n%s\n\n", outcome, seed, zone, strings.ReplaceAll(detail, "\n", " "), q.SQL)
		if outcome != sameAnswer {
			fmt.Fprint(report, entry)
		}
		if outcome == silent || outcome == broken {
			t.Error(entry)
		}
		if ours.code == "lost" {
			break
		}
	}
	for _, outcome := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%s: %d", outcome, counts[outcome])
	}
	if len(seeds) >= 1000 && (counts[sameAnswer] < len(seeds)*9/10 || counts[refused]+counts[spared] > len(seeds)/50) {
		t.Error("too few queries were answered by both servers")
	}
}
