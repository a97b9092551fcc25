package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
)

const tableHead = "| measure | tocsin | against | ratio | target | |\n| --- | --- | --- | --- | --- | --- |\n"

// result is a row of the table. Its ratio is that of the two medians.
type result struct {
	measure, unit string
	ours, theirs  samples
	// against names the yardstick.
	against string
	target  target
}

// target bounds a ratio. A bound of 0 is none.
type target struct{ least, most float64 }

func (t target) holds(ratio float64) bool {
	return ratio >= t.least && (t.most == 0 || ratio <= t.most)
}

func (t target) String() string {
	if t == (target{}) {
		return "none"
	}
	if t.most == 0 {
		return "≥ " + figure(t.least)
	}
	return "≤ " + figure(t.most)
}

func (r result) String() string {
	ratio, verdict := r.ours.median()/r.theirs.median(), "SHORT"
	if r.target == (target{}) {
		verdict = "-"
	} else if r.target.holds(ratio) {
		verdict = "met"
	}
	return fmt.Sprintf("| %s | %s | %s: %s | %s | %s | %s |",
		r.measure, r.ours.text(r.unit), r.against, r.theirs.text(r.unit), figure(ratio), r.target, verdict)
}

// sampled returns the row, with samples of its two sides taken in turn.
func (r result) sampled(runs int, ours, theirs func() (float64, error)) (_ []result, err error) {
	r.ours, r.theirs, err = alternate(runs, ours, theirs)
	return []result{r}, err
}

type samples []float64

func (s samples) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[len(s)/2] + sorted[(len(s)-1)/2]) / 2
}

func (s samples) text(unit string) string {
	text, least, most := figure(s.median())+" "+unit, figure(slices.Min(s)), figure(slices.Max(s))
	if least == most {
		return text
	}
	return fmt.Sprintf("%s (%s to %s)", text, least, most)
}

// figure gives three significant digits.
func figure(x float64) string {
	switch magnitude := math.Abs(x); {
	case magnitude >= 999_500:
		return figure(x/1e6) + "M"
	case magnitude >= 999.5:
		return figure(x/1e3) + "k"
	}
	return strconv.FormatFloat(x, 'g', 3, 64)
}

func count(n int) string { return figure(float64(n)) }
