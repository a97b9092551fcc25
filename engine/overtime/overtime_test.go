package overtime_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tocsin/engine/spec"
	"tocsin/engine/timeseries"
	"tocsin/storage/column"
	"tocsin/tests/story"
)

func TestStories(t *testing.T) { story.Run(t, spec.TimeSeries, timeseries.New) }

func TestRandomHistories(t *testing.T) {
	const metrics = "METRIC twa(x) FILTER (WHERE x > 80)\nMETRIC rate(x, 100)\nMETRIC avg(x)\nWITH max_ahead 600\nWITH max_keys 8\n"
	story.Random(t, spec.TimeSeries, timeseries.New,
		metrics+"WINDOW 20\nSTEP 5\nMETRIC time_in(x > prev(x))\nWITH hold 30\nWITH close_idle 2\nWITH lateness 4\nWITH empty_windows 'first'",
		metrics+"WINDOW 20\nSTEP 5\nWITH hold 30\nWITH fill 'previous'\nWITH key_ttl 200",
		metrics+"WINDOW 200\nSTEP 10\nMETRIC integral(x / 3.0)\nWITH closed 'right'\nWITH close_idle 1\nWITH partial_windows false")
}

// reading is a row of one key. A negative x stands for NULL.
type reading struct{ at, x int }

// shape is a definition on an integer time column.
type shape struct {
	size, step, hold int
	right            int
}

// window works out a window's row from all of a key's readings, one unit of time after another.
func (s shape) window(readings []reading, end int) (text string, evaluated bool) {
	var count, lasted, integral, high, steps, rise int
	previous := -1
	for _, r := range readings {
		inside := end-s.size+s.right <= r.at && r.at < end+s.right
		if inside {
			count++
		}
		if r.x >= 0 && previous >= 0 && inside {
			steps, rise = steps+1, rise+(r.x-previous+10)%10
		}
		if r.x >= 0 {
			previous = r.x
		}
	}
	for at := end - s.size; at < end; at++ {
		value := -1
		for _, r := range readings {
			if r.x >= 0 && r.at <= at && at < r.at+s.hold {
				value = r.x
			}
		}
		if value >= 0 {
			lasted, integral, high = lasted+1, integral+value, high+value/5
		}
	}
	over, counter := "NULL|NULL|NULL", "NULL"
	if lasted > 0 {
		over = fmt.Sprintf("%v|%d|%d", float64(integral)/float64(lasted), integral, high)
	}
	if steps > 0 {
		counter = fmt.Sprint(rise)
	}
	return fmt.Sprintf("%d|%d|%s|%s", end, count, over, counter), count+lasted > 0
}

// The engine starts with other calls or another hold, and is replaced part of the way through.
func TestWindowsAgreeWithCountingEachUnitOfTime(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 1))
		s := shape{step: 1 + random.IntN(5), hold: []int{1, 4, 15, 1 << 40}[random.IntN(4)], right: random.IntN(2)}
		s.size = s.step * (1 + random.IntN(4))
		var readings []reading
		var lines []string
		for at := -20; len(readings) < 30; at += random.IntN(1 + random.IntN(30)) {
			readings = append(readings, reading{at, max(random.IntN(14)-4, -1)})
			lines = append(lines, strings.Replace(fmt.Sprintf("%d|%d", at, readings[len(readings)-1].x), "|-1", "|NULL", 1))
		}
		common := fmt.Sprintf("ON ts int, x int\nKEY\nWINDOW %d\nSTEP %d\nWITH closed %s\nMETRIC count(*)\n", s.size, s.step, []string{"left", "right"}[s.right])
		hold := fmt.Sprintf("WITH hold %d", s.hold)
		old, input := create(t, common+[]string{hold, "METRIC twa(x)\nWITH hold 7", "METRIC twa(x)\nMETRIC twa(1)\n" + hold}[random.IntN(3)])
		engine, _ := create(t, common+"METRIC twa(x)\nMETRIC integral(x)\nMETRIC time_in(x >= 5)\nMETRIC increase(x, 10)\n"+hold)
		cut := 1 + random.IntN(15)
		before, after := story.Parse(t, input, strings.Join(lines[:cut], "\n")), story.Parse(t, input, strings.Join(lines[cut:], "\n"))
		story.Muted().Commit(old, before, spec.Clock{})
		if engine.Succeed(old).Needed {
			story.Muted().Commit(engine, before, spec.Clock{})
		}
		out := story.NewCollector(engine, 1+random.IntN(20))
		out.Call(func(out *spec.Output) { engine.Adopt(old, true, spec.Clock{}, out) })
		out.Commit(engine, after, spec.Clock{})
		var want []string
		for end := readings[cut-1].at + 1 - s.right; end+s.right <= readings[len(readings)-1].at; end++ {
			if text, evaluated := s.window(readings, end); evaluated && end%s.step == 0 {
				want = append(want, text)
			}
		}
		if got := out.Take(); !slices.Equal(got, want) {
			t.Fatalf("seed %d, %+v, replaced after %d of %v:\ngot  %q\nwant %q", seed, s, cut, readings, got, want)
		}
	}
}

func create(t *testing.T, text string) (spec.Engine, column.Schema) {
	def, input := story.Define(t, spec.TimeSeries, text)
	engine, _, err := timeseries.New(def, input)
	if err != nil {
		t.Fatal(err)
	}
	return engine, input
}
