package engines

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"tocsin/engine/txn"
	"tocsin/tests/model"
)

// impatient is a context that ends once it has been asked a number of times.
type impatient struct {
	context.Context
	left atomic.Int64
}

func (c *impatient) Err() error {
	if c.left.Add(-1) < 0 {
		return context.Canceled
	}
	return nil
}

// write commits a step. It returns how often that was cancelled, and whether it went through in the end.
func (st *stage) write(s step) (cancelled int, committed bool) {
	for ; cancelled == 0 || s.insist; cancelled++ {
		ctx := st.ctx
		if s.patience > 0 {
			c := &impatient{Context: ctx}
			c.left.Store(s.patience + int64(cancelled))
			ctx = c
		}
		_, err := st.transaction(s).Commit(ctx)
		if !errors.Is(err, context.Canceled) {
			st.check(err)
			return cancelled, true
		}
	}
	return cancelled, false
}

// transaction makes its edits after its rows, where they must count before them.
func (st *stage) transaction(s step) *txn.Txn {
	tx, tables := st.db.Begin(), st.db.Catalog().Tables
	for piece := range slices.Chunk(s.rows, max(1, s.piece)) {
		table := tables[st.def.Input()]
		st.check(tx.Insert(st.ctx, table, st.batchOf(table.Columns, piece)))
	}
	for _, edit := range s.edits {
		st.change(tx, edit.Table, edit.Row, edit.Delete)
	}
	return tx
}

// change puts a row in a keyed table, or deletes it.
func (st *stage) change(tx *txn.Txn, name string, row model.Row, deleted bool) {
	table := st.db.Catalog().Tables[name]
	rows := st.batchOf(table.Columns, []model.Row{row})
	if deleted {
		st.check(tx.Delete(table, rows))
	} else {
		st.check(tx.Put(st.ctx, table, rows))
	}
}

// A neighbor is an engine in another flow, with the rows that it has been sent.
type neighbor struct {
	def  *model.Definition
	rows []model.Row
}

// newNeighbor looks up the script's table of models, if it has one, but gives the same alerts whatever is in it.
func newNeighbor(s script) *neighbor {
	def := &model.Definition{
		Kind: model.Anomaly, Name: "neighbor", Source: "aside", Output: "aside_alerts", Time: "ts", Keys: []string{"model"}, Window: 4,
		Columns: []model.Column{{Name: "ts", Type: model.Bigint}, {Name: "model", Type: model.Text}, {Name: "x", Type: model.Int}},
		Metrics: metrics("x < prev(x)", "sum(x) > 5"),
	}
	if len(s.def.Lookups) == 2 {
		def.Lookups, def.Metrics = s.def.Lookups[1:], append(def.Metrics, metrics("x > 2 && (x > 0 || isNull(top))")...)
	}
	return &neighbor{def: def}
}

// beside does work while the neighbor, if there is one, takes two commits.
func (st *stage) beside(work func()) {
	if st.neighbor == nil {
		work()
		return
	}
	n, table := st.neighbor, st.db.Catalog().Tables[st.neighbor.def.Source]
	var txns []*txn.Txn
	for _, key := range []string{"chest", "ultra"} {
		at, tx := int64(len(n.rows)), st.db.Begin()
		n.rows = append(n.rows, model.Row{at, key, at * at % 7})
		st.check(tx.Insert(st.ctx, table, st.batchOf(table.Columns, n.rows[at:])))
		txns = append(txns, tx)
	}
	answer := make(chan error, 1)
	go func() {
		_, first := txns[0].Commit(st.ctx)
		_, second := txns[1].Commit(st.ctx)
		answer <- errors.Join(first, second)
	}()
	defer func() { st.check(<-answer) }()
	work()
}

func (st *stage) checkNeighbor() {
	def := st.neighbor.def
	want, _ := model.Run(def, st.neighbor.rows)
	for _, out := range want {
		delete(out.Evidence, "top")
	}
	if d := differ("the other flow's output", def, st.outputs(def, st.table(def.Output)), want); d != "" {
		st.t.Fatalf("%s", d)
	}
}
