package anomaly_test

import (
	"testing"

	"tocsin/engine/anomaly"
	"tocsin/engine/spec"
	"tocsin/tests/story"
)

func TestStories(t *testing.T) { story.Run(t, spec.Anomaly, anomaly.New) }

func TestPublishedCases(t *testing.T) { story.Published(t, "anomaly.json", spec.Anomaly, anomaly.New) }

func TestRandomHistories(t *testing.T) {
	const busy = `WINDOW 36
STEP 3
METRIC med(x) > 60
COOLDOWN 7
METRIC x > avg(x) + 30
FOR 2
METRIC mmax(x, 20, 1) > 95
UNTIL x < 10
METRIC silent(6)
METRIC x > 80
`
	story.Random(t, spec.Anomaly, anomaly.New,
		busy+"WITH key_ttl 10\nWITH close_idle 2\nWITH max_keys 60",
		busy+"WITH emit 'changes'\nWITH lateness 5\nWITH key_ttl 25\nWITH empty_windows 'first'\nWITH partial_windows false",
		busy+"WITH emit 'changes'\nWITH expected_keys devices\nWITH close_idle 4",
		"METRIC tmavg(ts, x, '30s') > 50\nMETRIC x > tmove(ts, x, '20s')\nMETRIC x > move(x, 12)\nWITH emit 'changes'\nWITH key_ttl 6")
}

func TestRandomHistoriesOfAPlant(t *testing.T) {
	const metrics = `CARRY site
CARRY x::text AS last
WINDOW 12
STEP 3
METRIC x > top
FOR patience
CLEAR 4
SEVERITY major
MESSAGE {x} at {site}
METRIC avg(x - top) > patience
UNTIL max(x) < top
CLEAR patience
SEVERITY info
METRIC prev(x) > avg(x) + top
COOLDOWN patience
METRIC silent(patience)
SEVERITY minor
`
	const plant = story.Sites + story.Limits + metrics
	story.Random(t, spec.Anomaly, anomaly.New,
		plant+"WHERE open > 0 AND x <> 7\nWITH emit 'changes'\nWITH hold 6\nWITH backlog 15",
		plant+"WHERE x < 90\nWITH hold 'forever'\nWITH key_ttl 20\nWITH close_idle 3\nWITH max_behind 10",
		plant+"WITH emit 'changes'\nWITH lateness 2\nWITH backlog 5000\nWITH expected_keys devices",
		"METRIC x > 50\nFOR 3\nSEVERITY critical\nAS 'x > top'\nWITH emit 'changes'")
}
