package flow_test

import (
	"errors"
	"strings"
	"testing"

	"tocsin/engine/flow"
	"tocsin/engine/spec"
	"tocsin/storage/column"
	"tocsin/tests/embedded"
)

// swap gives a running engine another implementation.
func swap(t *testing.T, db *embedded.DB, name string, wrap func(spec.Engine) spec.Engine) {
	e := db.Catalog().Engines[name]
	_, err := db.Host.Run(t.Context(), flow.Request{Tables: flow.Only(e.Source), Change: func(c *flow.Commit) error {
		in := c.Instance(e.ID)
		in.Engine = wrap(in.Engine)
		return nil
	}})
	db.Must(err)
}

type panics struct{ spec.Engine }

func (panics) Apply(*column.Batch, int, int, spec.Clock, *spec.Output) int { panic("a fault") }

func TestAPanicStopsOnlyItsEngine(t *testing.T) {
	for _, undoRows := range []int64{1, 1000} {
		db := embedded.Open(t, embedded.Options{UndoRows: undoRows}, "s")
		db.Anomaly("a", "s", "rises", "METRICS (v > prev(v))")
		db.Anomaly("b", "s", "other", "METRICS (v > 0)")
		db.Insert("s", embedded.Row{1, 1, 1})
		swap(t, db, "b", func(e spec.Engine) spec.Engine { return panics{e} })
		if said := db.Insert("s", embedded.Row{1, 2, 2}); !strings.Contains(said, `engine "b" has failed`) {
			t.Errorf("the writer is told %q", said)
		}
		for range 2 {
			db.Expect("rises", "n", "2")
			db.Expect("tocsin.engines", "name status rows_in", "a|running|2", "b|failed|NULL")
			db.Crash()
		}
	}
}

// marked is lost if its engine is recovered from the store.
type marked struct{ spec.Engine }

func TestAFailedCommitIsUndone(t *testing.T) {
	errLate := errors.New("a late failure")
	for _, undo := range []bool{true, false} {
		db := embedded.With(t, "s")
		db.Anomaly("e", "s", "rises", "METRICS (v > prev(v))")
		db.Insert("s", embedded.Row{1, 1, 1})
		swap(t, db, "e", func(e spec.Engine) spec.Engine { return marked{e} })
		stream := db.Catalog().Tables["s"].ID
		_, err := db.Host.Run(t.Context(), flow.Request{Tables: flow.Only(stream), Undo: undo, Change: func(c *flow.Commit) error {
			return errors.Join(c.AppendRows(stream, embedded.Batch(embedded.Row{1, 9, 9}, embedded.Row{2, 9, 9})), c.EndTransaction(), errLate)
		}})
		if !errors.Is(err, errLate) {
			t.Fatal(err)
		}
		swap(t, db, "e", func(e spec.Engine) spec.Engine {
			if _, kept := e.(marked); kept != undo {
				t.Errorf("with before-images %v, the engine was kept: %v", undo, kept)
			}
			return e
		})
		db.Insert("s", embedded.Row{1, 2, 2})
		db.Expect("rises", "n _offset", "2|0")
		db.Expect("tocsin.engines", "keys next_offset", "1|2")
	}
}

func TestAFlowThatIsHeldHoldsUpNoOther(t *testing.T) {
	db := embedded.With(t, "busy", "idle")
	db.Anomaly("e", "idle", "alerts", "METRICS (v > 0)")
	_, err := db.Host.Run(t.Context(), flow.Request{Tables: flow.Only(db.Catalog().Tables["busy"].ID), InMemory: true, Change: func(*flow.Commit) error {
		db.Insert("idle", embedded.Row{1, 1, 1})
		db.Anomaly("e", "idle", "alerts", "METRICS (v > 1)")
		db.Insert("idle", embedded.Row{1, 2, 1}, embedded.Row{1, 3, 2})
		return nil
	}})
	db.Must(err)
	db.Expect("alerts", "n", "1", "3")
}
