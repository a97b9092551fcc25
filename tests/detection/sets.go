package main

import (
	"fmt"
	"strings"

	"tocsin/tests/detection/labeled"
)

// set is labeled data with the rules that are tried on it. A series' signals are
// the columns v, v1, v2 and so on.
type set struct {
	name, table string
	read        func(data string) ([]*labeled.Series, error)
	rules       []rule
	figures     func(labeled.Hits, []*labeled.Series) string
}

// rule is an expression that gives a score. It goes by that if it has no name.
type rule struct{ name, score string }

func (r rule) title() string {
	if r.name == "" {
		return "`" + r.score + "`"
	}
	return r.name
}

var (
	anomalyScore = rule{score: "anomaly_score(v)"}
	spikeScore   = rule{score: "spike_score(v)"}
	jointScore   = rule{"`joint_score` of the 8 sensors", "joint_score(" + eachSensor("%s") + ")"}

	movingZ = rule{"deviations from the mean of 500 rows", "abs(v - prev(mavg(v, 500))) / prev(mstd(v, 500))"}
	stepZ   = rule{"the step, in deviations of 500 steps", "abs(deltas(v)) / prev(mstd(deltas(v), 500))"}
	worstZ  = rule{"the worst sensor's deviations from its mean, less 1", "greatest(" + eachSensor("abs(%[1]s - cumavg(%[1]s)) / cumstd(%[1]s)") + ") - 1"}

	sets = []set{
		{"NAB", "nab", labeled.NAB, []rule{anomalyScore, spikeScore, movingZ, stepZ}, windowFigures},
		{"AIOps", "aiops", labeled.AIOps, []rule{spikeScore, anomalyScore, stepZ, movingZ}, windowFigures},
		{"SKAB", "skab", labeled.SKAB, []rule{jointScore, worstZ}, rowFigures},
	}
)

func signalName(i int) string {
	if i == 0 {
		return "v"
	}
	return fmt.Sprint("v", i)
}

func eachSensor(format string) string {
	var parts []string
	for i := range 8 {
		parts = append(parts, fmt.Sprintf(format, signalName(i)))
	}
	return strings.Join(parts, ", ")
}

// windowFigures, like rowFigures, judges the held-out files at the threshold that is
// best for the tuning files.
func windowFigures(hits labeled.Hits, series []*labeled.Series) string {
	all, tuning := hits.BestByWindows(series), hits.BestByWindows(labeled.Part(series, false))
	return fmt.Sprintf("%.1f | %g | %.1f | %.1f | %.1f", all.Score, all.Threshold, hits.ByWindows(series, 3).Score,
		tuning.Score, hits.ByWindows(labeled.Part(series, true), tuning.Threshold).Score)
}

func rowFigures(hits labeled.Hits, series []*labeled.Series) string {
	text := func(r labeled.RowResult) string { return fmt.Sprintf("%.3f, %.1f%%", r.F1, 100*r.FalseAlarms) }
	all, tuning := hits.BestByRows(series), hits.BestByRows(labeled.Part(series, false))
	return fmt.Sprintf("%s | %g | %s | %s | %s", text(all), all.Threshold, text(hits.ByRows(series, 3)),
		text(tuning), text(hits.ByRows(labeled.Part(series, true), tuning.Threshold)))
}
