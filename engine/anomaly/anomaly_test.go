package anomaly_test

import (
	"testing"

	"tocsin/engine/anomaly"
	"tocsin/engine/spec"
	"tocsin/tests/story"
)

func TestStories(t *testing.T) { story.Run(t, spec.Anomaly, anomaly.New) }

func TestPublishedCases(t *testing.T) { story.Published(t, "anomaly.json", spec.Anomaly, anomaly.New) }
