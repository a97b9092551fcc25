package alarm

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"tocsin/engine/catalog"
	"tocsin/engine/spec"
	"tocsin/storage"
	"tocsin/storage/column"
)

const start = 1_700_000_000_000_000

var fields = column.SchemaOf("k site", column.Int8)

func change(kind spec.ChangeKind, metric string, k int64) *spec.Change {
	row := column.NewBatch(fields)
	row.AppendValues(k, k%2)
	return &spec.Change{
		Kind: kind, Cause: spec.KeyReset, Metric: metric, Severity: spec.Major, Key: fmt.Sprintf(`{"k": %d}`, k), Message: "text",
		Fields: fields, Values: row.Columns[1].Pack(row.Columns[0].Pack(nil, 0), 0),
	}
}

func text(s string) spec.Text { return spec.Text{Value: s} }

func withSinks() *catalog.Catalog {
	objects := catalog.New()
	for i, name := range []string{"x", "y"} {
		objects.Jobs[name] = &catalog.Job{ID: uint32(10 + i), Name: name, Kind: catalog.Sink}
	}
	return objects
}

// records is a store.
type records map[storage.ID]map[int64][]byte

func (r records) take(changes Changes) {
	for _, record := range changes.Records {
		if r[record.Owner] == nil {
			r[record.Owner] = map[int64][]byte{}
		}
		r[record.Owner][record.Number] = record.Value
		if record.Value == nil {
			delete(r[record.Owner], record.Number)
		}
	}
}

func (r records) read(owner storage.ID, visit func(int64, []byte) error) error {
	for _, number := range slices.Sorted(maps.Keys(r[owner])) {
		if err := visit(number, r[owner][number]); err != nil {
			return err
		}
	}
	return nil
}

// randomRules replaces or drops one mute or route.
func randomRules(random *rand.Rand, objects *catalog.Catalog, now int64, id uint32) *catalog.Catalog {
	objects = objects.Next()
	metric := func() spec.Text { return text(fmt.Sprintf("metric = '%c'", 'a'+random.IntN(3))) }
	seconds := func(most int) time.Duration { return time.Duration(random.IntN(most)) * time.Second }
	name := fmt.Sprint("n", random.IntN(4))
	switch random.IntN(7) {
	case 0:
		delete(objects.Mutes, name)
	case 1:
		delete(objects.Routes, name)
	case 2:
		objects.Mutes[name] = &catalog.Mute{ID: id, Name: name, Where: metric(), From: now + seconds(9).Microseconds(), Until: now + 20e6}
	case 3, 4:
		objects.Mutes[name] = &catalog.Mute{ID: id, Name: name, Where: metric(), While: metric(), Same: []string{"site"}[:random.IntN(2)], Linger: seconds(6)}
	default:
		objects.Routes[name] = &catalog.Route{
			ID: id, Name: name, Where: metric(), GroupBy: []string{"site"}[:random.IntN(2)], Wait: seconds(4), Repeat: seconds(9),
			Steps: []catalog.Step{{Sinks: []string{"x"}}, {After: seconds(9), Sinks: []string{"y"}}},
		}
	}
	return objects
}

// A board that is loaded anew for each commit judges every alarm, so it shows what one that runs on has overlooked.
func TestLoadingChangesNothing(t *testing.T) {
	for seed := range uint64(6) {
		random, objects, now := rand.New(rand.NewPCG(seed, 0)), withSinks(), int64(start)
		running, stores, told := NewBoard(), [2]records{{}, {}}, 0
		for step := range uint32(150) {
			now += random.Int64N(3) * 1e6
			loaded, err := Load(objects, stores[1].read, now)
			if err != nil {
				t.Fatal(err)
			}
			if step < 8 || random.IntN(10) == 0 {
				objects = randomRules(random, objects, now, 100+step)
			}
			var notices [2][]string
			for i, b := range []*Board{running, loaded} {
				b.Begin(now)
				act(rand.New(rand.NewPCG(seed, uint64(step))), b)
				if err := b.Define(objects); err != nil {
					t.Fatal(err)
				}
				changes := b.Settle()
				stores[i].take(changes)
				for _, n := range changes.Notices {
					notices[i] = append(notices[i], fmt.Sprint(n.Sink, n.Event, n.Route, n.Group, n.StillFiring, n.Telling, *n.Alarm))
				}
				slices.Sort(notices[i])
			}
			told += len(notices[0])
			if a, b := shown(running, stores[0], objects), shown(loaded, stores[1], objects); !reflect.DeepEqual(a, b) || !slices.Equal(notices[0], notices[1]) {
				t.Fatalf("seed %d, step %d: running on gives\n%q\n%q\nand loading\n%q\n%q", seed, step, a, notices[0], b, notices[1])
			}
		}
		if told == 0 {
			t.Errorf("seed %d told nobody", seed)
		}
		running.Apply("e", &spec.Change{Kind: spec.Unwatched})
		running.Settle()
		running.Begin(now + 60e6)
		running.Settle()
		sets := 0
		for _, m := range running.rules.mutes {
			sets += len(m.sets)
		}
		if left := len(running.byID) + len(running.groups) + len(running.timers) + len(running.unrouted) + sets; left > 0 {
			t.Errorf("seed %d: %d things are left when all alarms have closed", seed, left)
		}
	}
}

func act(random *rand.Rand, b *Board) {
	switch id := b.lastID - random.Int64N(6); random.IntN(8) {
	case 0:
		b.Acknowledge([]int64{id}, "someone", "")
	case 1:
		b.Failed(10, id)
	default:
		for range random.IntN(4) {
			kind := []spec.ChangeKind{spec.Fired, spec.Fired, spec.Fired, spec.Resolved, spec.Resolved, spec.Unwatched}[random.IntN(6)]
			b.Apply("e", change(kind, string(rune('a'+random.IntN(3))), random.Int64N(3)))
		}
	}
}

// shown is what the system views have.
func shown(b *Board, store records, objects *catalog.Catalog) (lines []string) {
	for _, a := range b.ofEngine("e") {
		lines = append(lines, fmt.Sprint(a.Alarm))
	}
	for _, m := range catalog.ByName(objects.Mutes) {
		lines = append(lines, fmt.Sprintf("%s %x", m.Name, store[m.ID][StatusRecord]))
	}
	for _, r := range catalog.ByName(objects.Routes) {
		lines = append(lines, fmt.Sprintf("%s %x", r.Name, store[r.ID][StatusRecord]))
	}
	return lines
}

func TestWorkIsInProportionToChanges(t *testing.T) {
	objects, b := withSinks(), NewBoard()
	objects.Routes["r"] = &catalog.Route{ID: 20, Name: "r", GroupBy: []string{"site"}, Repeat: time.Hour, Steps: []catalog.Step{{Sinks: []string{"x"}}}}
	objects.Mutes["m"] = &catalog.Mute{ID: 21, Name: "m", Where: text("metric = 'a'"), While: text("metric = 'b'"), Same: []string{"k"}}
	b.Begin(start)
	if err := b.Define(objects); err != nil {
		t.Fatal(err)
	}
	for k := range int64(5000) {
		b.Apply("e", change(spec.Fired, "a", k))
	}
	b.Settle()
	b.Begin(start + 1)
	b.Apply("e", change(spec.Fired, "b", 7))
	b.match()
	b.judgeMutes()
	b.followRoutes()
	if len(b.touched) != 2 || b.Find(8).MutedBy != "m" {
		t.Errorf("a cause has had %d alarms judged, and its effect is muted by %q", len(b.touched), b.Find(8).MutedBy)
	}
}

func TestJSON(t *testing.T) {
	a := Alarm{ID: 7, Identity: Identity{Engine: "e", Metric: "hot", Key: `{"k": 1}`}, Severity: spec.Major, Firing: true,
		Message: `"x"`, Fields: `{"k": 1}`, Since: NoTime, RaisedAt: start, Count: 1}
	const want = `{"id":7,"engine":"e","metric":"hot","key":{"k":1},"severity":"major","state":"firing","message":"\"x\"","fields":{"k":1},"evidence":null,` +
		`"since":null,"raised_at":"2023-11-14T22:13:20+00:00","resolved_at":null,"count":1,"acknowledged_by":null,"acknowledged_at":null,"muted_by":null}`
	if got, err := json.Marshal(a); string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}
