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
