package dml

import (
	"context"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/catalog"
	"tocsin/sqlfront/pgtree"
	"tocsin/sqlfront/plan"
	"tocsin/sqlfront/query"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// maxHeldBytes bounds each kind of thing that one write keeps in memory: the
// rows of RETURNING, the keys it has met, the rows whose keys it changes.
const maxHeldBytes = 256 << 20

// returnedName is the relation of the rows that RETURNING reads.
const returnedName = "returned"

// targetPlaces returns the places of the columns that INSERT or SET names.
func targetPlaces(t *catalog.Table, targets []*pg.Node) (places []int, err error) {
	for _, node := range targets {
		target := node.GetResTarget()
		if len(target.Indirection) > 0 {
			return nil, plan.Unsupported("assigning to a part of a column", "Assign the whole value, and leave out the table's name.").At(pgtree.At(target.Location))
		}
		if places, err = plan.AddPlace(places, t, target.Name, pgtree.At(target.Location)); err != nil {
			return nil, err
		}
	}
	return places, nil
}

func allPlaces(t *catalog.Table) []int { return column.Everything(len(t.Columns)).Columns }

// writePlan starts the plan of a statement that changes a table's rows.
func writePlan(name string, t *catalog.Table, params []uint32) *plan.Plan {
	return &plan.Plan{Name: name, Needs: catalog.WriterRole, Writes: true, Conflicts: t.HasKey(), Table: t, Params: slices.Clone(params), Uses: []string{t.Name}}
}

// explainWrite explains a write by the query that finds its rows, if it has one.
func explainWrite(s plan.Session, title string, q plan.Query) func(context.Context, *plan.Call, bool) ([]string, error) {
	return func(ctx context.Context, p *plan.Call, _ bool) (lines []string, err error) {
		if q.Statement != nil {
			lines, err = s.ExplainQuery(ctx, q, p.Args, false)
		}
		for i := range lines {
			lines[i] = "  " + lines[i]
		}
		return slices.Insert(lines, 0, title), err
	}
}

// checkPerRow refuses aggregates, window functions and sets in the select list
// that stands for a clause of a write. WHERE has the same rules, so it tries them there.
func checkPerRow(s plan.Session, pl *plan.Plan, clause string, stmt *pg.SelectStmt, rows plan.Scratch) error {
	var tests []*pg.Node
	for _, item := range stmt.TargetList {
		calls := false
		pgtree.Walk(item, func(*pg.FuncCall) { calls = true })
		if calls {
			test := &pg.NullTest{Arg: item.GetResTarget().Val, Nulltesttype: pg.NullTestType_IS_NULL, Location: pgtree.Nowhere}
			tests = append(tests, &pg.Node{Node: &pg.Node_NullTest{NullTest: test}})
		}
	}
	if tests == nil {
		return nil
	}
	trial := pgtree.SelectOf()
	trial.WithClause, trial.FromClause = stmt.WithClause, stmt.FromClause
	trial.WhereClause = pg.MakeBoolExprNode(pg.BoolExprType_AND_EXPR, tests, pgtree.Nowhere)
	_, err := preparePart(s, &plan.Plan{Params: slices.Clone(pl.Params)}, trial, nil, rows)
	if err == nil {
		return nil
	}
	e := sqlerr.From(err)
	e.Message = strings.Replace(e.Message, "WHERE", clause, 1)
	return e.WithHint("Compute the value in a subquery.")
}

// budget counts the bytes that a write holds for one purpose.
type budget int

func (b *budget) spend(bytes int, purpose string) error {
	if *b += budget(bytes); *b > maxHeldBytes {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "the statement needs more than %d MiB for %s", maxHeldBytes>>20, purpose).
			WithHint("Change fewer rows at a time.")
	}
	return nil
}

// keySet holds the keys that a write has met.
type keySet struct {
	seen map[string]struct{}
	held budget
	key  []byte
}

// add reports whether the key in row i of keys is new.
func (k *keySet) add(keys *column.Batch, i int) (bool, error) {
	const entryBytes = 32
	k.key = k.key[:0]
	for _, v := range keys.Columns {
		k.key = v.PackKey(k.key, i)
	}
	if _, ok := k.seen[string(k.key)]; ok {
		return false, nil
	}
	if k.seen == nil {
		k.seen = map[string]struct{}{}
	}
	k.seen[string(k.key)] = struct{}{}
	return true, k.held.spend(len(k.key)+entryBytes, "its keys")
}

func pickRows(b *column.Batch, rows []int32) *column.Batch {
	if len(rows) == b.Len() {
		return b
	}
	picked := b.Empty()
	picked.AppendRows(b, rows)
	return picked
}

// returning is a RETURNING clause: a query over the rows that were written.
type returning struct {
	query   plan.Query
	table   *catalog.Table
	columns column.Schema
	// offsets is set if it reads _offset, which only the commit gives.
	offsets bool
}

// prepareReturning returns nil if the list is empty. The rows have the columns given. joined says that the
// statement reads other tables too.
func prepareReturning(s plan.Session, pl *plan.Plan, t *catalog.Table, columns column.Schema, alias string, list []*pg.Node, joined bool) (*returning, error) {
	if len(list) == 0 {
		return nil, nil
	}
	r := &returning{table: t, columns: columns}
	for _, item := range list {
		target := item.GetResTarget()
		if joined && slices.Equal(pgtree.Words(target.Val.GetColumnRef().GetFields()), []string{"*"}) {
			return nil, plan.Unsupported("RETURNING the columns of other tables", "Use RETURNING "+column.QuoteName(alias)+".*.").At(pgtree.At(target.Location))
		}
		pgtree.Walk(item, func(ref *pg.ColumnRef) {
			r.offsets = r.offsets || t.Kind == catalog.Stream && columns.Index(column.OffsetName) < 0 && slices.Contains(pgtree.Words(ref.Fields), column.OffsetName)
		})
	}
	if r.offsets {
		r.columns = t.Schema()
	}
	stmt := pgtree.SelectOf()
	stmt.TargetList, stmt.FromClause = list, []*pg.Node{pgtree.TableNode(plan.ScratchSchema, returnedName, alias)}
	var err error
	if r.query, err = preparePart(s, pl, stmt, nil, plan.Scratch{returnedName: {Columns: r.columns}}); err != nil {
		return nil, err
	}
	pl.Fields = r.query.ResultFields()
	for i := range pl.Fields {
		if pl.Fields[i].Table == plan.ScratchOID {
			pl.Fields[i].Table = t.ID
		}
	}
	return r, checkPerRow(s, pl, "RETURNING", stmt, plan.Scratch{returnedName: {Columns: r.columns}})
}

// written tallies the rows of one run of a write.
type written struct {
	returning *returning
	count     int64
	kept      []*column.Batch
	held      budget
}

// add must see rows before the transaction takes them.
func (w *written) add(rows *column.Batch) error {
	w.count += int64(rows.Len())
	if w.returning == nil || rows.Len() == 0 {
		return nil
	}
	w.kept = append(w.kept, rows.Slice(0, rows.Len()))
	return w.held.spend(rows.Size(), "RETURNING")
}

// finish gives the outcome of a write. RETURNING runs before the commit, so that
// an error in it undoes the write; one that reads _offset runs again afterwards.
func finish(ctx context.Context, s plan.Session, p *plan.Call, tag string, w *written) (plan.Outcome, error) {
	out := plan.Affected(tag, w.count)
	r := w.returning
	if r == nil {
		return out, nil
	}
	var err error
	if out.Counting = plan.RowsSent; !r.offsets {
		out.Rows, err = runReturning(ctx, s, p, r, w.kept)
		return out, err
	}
	if s.InBlock() {
		return out, plan.ErrOffsetsUnknown()
	}
	tx := s.Tx()
	out.AfterCommit = func(ctx context.Context) (plan.Rows, error) {
		return runReturning(ctx, s, p, r, WithOffsets(w.kept, tx.Committed(r.table)))
	}
	_, err = runReturning(ctx, s, p, r, WithOffsets(w.kept, 0))
	return out, err
}

// WithOffsets returns the batches with one more column, which counts from first.
func WithOffsets(batches []*column.Batch, first int64) []*column.Batch {
	numbered := make([]*column.Batch, len(batches))
	for i, b := range batches {
		offsets := column.NewVector(column.Of(column.Int8))
		for range b.Len() {
			offsets.AppendInt(first)
			first++
		}
		numbered[i] = &column.Batch{Columns: append(slices.Clip(b.Columns), offsets)}
	}
	return numbered
}

func runReturning(ctx context.Context, s plan.Session, p *plan.Call, r *returning, batches []*column.Batch) (plan.Rows, error) {
	const cellBytes = 24
	result, err := s.RunQuery(ctx, r.query, p.Args, plan.Scratch{returnedName: {Columns: r.columns, Batches: batches}})
	if err != nil {
		return nil, err
	}
	defer result.Close()
	var stored plan.StoredRows
	var held budget
	for {
		row, err := result.Next(ctx, p.Formats)
		if err != nil {
			return nil, err
		}
		if row == nil {
			return &stored, nil
		}
		cells, size := plan.CopyArgs(row, nil)
		stored = append(stored, cells.Values)
		if err := held.spend(size+cellBytes*len(row), "RETURNING"); err != nil {
			return nil, err
		}
	}
}

// eachBatch runs a query that was prepared into columns, and hands its rows to take.
func eachBatch(ctx context.Context, s plan.Session, q plan.Query, args query.Args, rows plan.Scratch, columns column.Schema, take func(*column.Batch) error) error {
	result, err := s.RunQuery(ctx, q, args, rows)
	if err != nil {
		return err
	}
	defer result.Close()
	for more := true; more; {
		b := column.NewBatch(columns)
		if more, err = result.Fill(ctx, b); err == nil && b.Len() > 0 {
			err = take(b)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
