package timeseries_test

import (
	"testing"

	"tocsin/engine/spec"
	"tocsin/engine/timeseries"
	"tocsin/tests/story"
)

func TestStories(t *testing.T) { story.Run(t, spec.TimeSeries, timeseries.New) }

func TestPublishedCases(t *testing.T) {
	story.Published(t, "timeseries.json", spec.TimeSeries, timeseries.New)
}

func TestRandomHistories(t *testing.T) {
	const metrics = "METRIC std(x / 7.0)\nMETRIC nunique(x)\nMETRIC max(prev(x)::text)\nWITH max_ahead 600\n"
	story.Random(t, spec.TimeSeries, timeseries.New,
		metrics+"WINDOW 60\nSTEP 5\nWITH fill 'previous'\nWITH key_ttl 20\nWITH max_keys 30",
		metrics+"WINDOW 60\nSTEP 1\nMETRIC percentile(x, 90)\nWITH close_idle 2\nWITH lateness 4\nWITH max_keys 10",
		metrics+"WINDOW 10\nWITH closed 'right'\nWITH key_ttl 5",
		story.Sites+story.Limits+metrics+"WINDOW 10\nWHERE open > x % 3\nMETRIC sum(x * top) + patience\nWITH max_keys 30")
}
