package labeled

import (
	"iter"
	"math"
	"sort"
)

// LowestThreshold is the least score that can be a detection.
const LowestThreshold = 1.5

// Hit is a row that scored LowestThreshold or more.
type Hit struct {
	Row   int
	Score float64
}

// Hits is a detector's output: each series' hits, in the order of its rows.
type Hits map[*Series][]Hit

// thresholds yields the multiples of 0.05 from 1.5 to 30.
func thresholds() iter.Seq[float64] {
	return func(yield func(float64) bool) {
		for twentieths := LowestThreshold * 20; twentieths <= 30*20 && yield(twentieths/20); {
			twentieths++
		}
	}
}

// WindowResult is a detector's result by NAB's standard profile.
type WindowResult struct {
	Threshold float64
	// Score is 0 for never alerting, and 100 for perfection.
	Score                       float64
	Windows, Found, FalseAlarms int
}

// BestByWindows returns ByWindows at the best threshold; of equals, the highest.
func (h Hits) BestByWindows(set []*Series) WindowResult {
	best := WindowResult{Score: math.Inf(-1)}
	for threshold := range thresholds() {
		if r := h.ByWindows(set, threshold); r.Score >= best.Score {
			best = r
		}
	}
	return best
}

// ByWindows scores by NAB's standard profile, with a hold-off of 40 rows after
// each detection.
func (h Hits) ByWindows(set []*Series, threshold float64) WindowResult {
	const holdOff, falseAlarmWeight = 40, 0.11
	r, points := WindowResult{Threshold: threshold}, 0.0
	for _, s := range set {
		next, found := min(len(s.Times)*15/100, 750), -1
		for _, w := range s.Windows {
			if w.Last >= next {
				r.Windows++
			}
		}
		for _, hit := range h[s] {
			if hit.Score < threshold || hit.Row < next {
				continue
			}
			next = hit.Row + holdOff + 1
			i := s.windowBefore(hit.Row)
			if i < 0 {
				r.FalseAlarms++
				points -= falseAlarmWeight
			} else if w := s.Windows[i]; hit.Row > w.Last {
				r.FalseAlarms++
				points += falseAlarmWeight * sigmoid(float64(hit.Row-w.Last)/float64(w.Last-w.First))
			} else if i != found {
				r.Found, found = r.Found+1, i
				points += sigmoid(-float64(w.Last-hit.Row+1)/float64(w.Last-w.First+1)) / sigmoid(-1)
			}
		}
	}
	r.Score = 100 * (points + float64(r.Found)) / float64(2*r.Windows)
	return r
}

// windowBefore is the index of the last window that starts at or before a row, or -1.
func (s *Series) windowBefore(row int) int {
	return sort.Search(len(s.Windows), func(i int) bool { return s.Windows[i].First > row }) - 1
}

func sigmoid(position float64) float64 {
	if position > 3 {
		return -1
	}
	return 2/(1+math.Exp(5*position)) - 1
}

// RowResult is a detector's result by SKAB's rule, which judges every row.
type RowResult struct {
	Threshold, F1 float64
	// FalseAlarms is the share of normal rows that were alarms.
	FalseAlarms float64
}

// BestByRows returns ByRows at the threshold with the best F1 among those with
// at most 10% false alarms.
func (h Hits) BestByRows(set []*Series) (best RowResult) {
	for threshold := range thresholds() {
		if r := h.ByRows(set, threshold); r.FalseAlarms <= 0.1 && r.F1 >= best.F1 {
			best = r
		}
	}
	return best
}

// ByRows scores by SKAB's rule, which leaves out each file's first 400 rows.
func (h Hits) ByRows(set []*Series, threshold float64) RowResult {
	const training = 400
	var rows, anomalous, right, wrong int
	for _, s := range set {
		rows += max(len(s.Times)-training, 0)
		for _, w := range s.Windows {
			anomalous += max(w.Last+1-max(w.First, training), 0)
		}
		for _, hit := range h[s] {
			if hit.Score < threshold || hit.Row < training {
				continue
			}
			if i := s.windowBefore(hit.Row); i >= 0 && hit.Row <= s.Windows[i].Last {
				right++
			} else {
				wrong++
			}
		}
	}
	return RowResult{threshold, float64(2*right) / float64(right+wrong+anomalous), float64(wrong) / float64(rows-anomalous)}
}
