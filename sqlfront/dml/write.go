package sqlfront

import (
	"context"
	"maps"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/catalog"
	"tocsin/sqlfront/query"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// maxHeldBytes bounds each kind of thing that one write keeps in memory: the
// rows of RETURNING, the keys it has met, the rows whose keys it changes.
const maxHeldBytes = 256 << 20

// returnedName is the relation of the rows that RETURNING reads.
const returnedName = "returned"

// publicName checks the qualified name of something that a user can make or change.
func publicName(schema, name string, position int) error {
	switch schema {
	case "", publicSchema:
		return nil
	case systemSchema, "pg_catalog", "information_schema":
		return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied: %s.%s is in a system schema", schema, name).At(position).
			WithHint("Tables live in the schema public.")
	}
	return sqlerr.New(sqlerr.InvalidSchemaName, "schema %q does not exist", schema).At(position).WithHint("Tables live in the schema public.")
}

func relationName(r *pg.RangeVar) (string, error) {
	return r.Relname, publicName(r.Schemaname, r.Relname, at(r.Location))
}

// table finds a table that takes rows, which may be the input of a LIKE engine.
func (s *Session) table(name string, position int) (*catalog.Table, error) {
	c := s.front.db.Catalog()
	switch {
	case c.Tables[name] != nil:
		return c.Tables[name], nil
	case c.Views[name] != nil:
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is a view, not a table", name).At(position).
			WithHint("Name the table behind the view.")
	case c.Engines[name] != nil:
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is an engine, not a table", name).At(position).
			WithHint("It reads the stream %q.", c.Engines[name].Definition.Source.Value)
	}
	return nil, sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", name).At(position).
		Suggest(name, slices.Sorted(maps.Keys(c.Tables)), "CREATE TABLE makes one.")
}

func (s *Session) tableOf(r *pg.RangeVar) (*catalog.Table, error) {
	if _, err := relationName(r); err != nil {
		return nil, err
	}
	return s.table(r.Relname, at(r.Location))
}

// addPlace adds the place of a column that a write names to those named before.
func addPlace(places []int, t *catalog.Table, name string, position int) ([]int, error) {
	i := t.Columns.Index(name)
	switch {
	case i < 0 && name == column.OffsetName && t.Kind == catalog.Stream:
		return nil, unsupported("writing "+name, "A stream numbers its rows itself.").At(position)
	case i < 0:
		return nil, sqlerr.New(sqlerr.UndefinedColumn, "column %q of relation %q does not exist", name, t.Name).At(position).
			Suggest(name, t.Columns.Names(), "ALTER TABLE ... ADD COLUMN adds one.")
	case slices.Contains(places, i):
		return nil, sqlerr.New(sqlerr.DuplicateColumn, "column %q specified more than once", name).At(position)
	}
	return append(places, i), nil
}

// targetPlaces returns the places of the columns that INSERT or SET names.
func targetPlaces(t *catalog.Table, targets []*pg.Node) (places []int, err error) {
	for _, node := range targets {
		target := node.GetResTarget()
		if len(target.Indirection) > 0 {
			return nil, unsupported("assigning to a part of a column", "Assign the whole value, and leave out the table's name.").At(at(target.Location))
		}
		if places, err = addPlace(places, t, target.Name, at(target.Location)); err != nil {
			return nil, err
		}
	}
	return places, nil
}

func allPlaces(t *catalog.Table) []int { return column.Everything(len(t.Columns)).Columns }

func (s *Session) fillDefault(v *column.Vector, c column.Column, n int) error {
	return v.AppendDefault(c, n, s.txn.started, s.values.Zone)
}

// writePlan starts the plan of a statement that changes a table's rows.
func writePlan(name string, t *catalog.Table, params []uint32) *plan {
	return &plan{name: name, needs: catalog.WriterRole, writes: true, table: t, params: slices.Clone(params), uses: []string{t.Name}}
}

// explainWrite explains a write by the query that finds its rows, if it has one.
func (s *Session) explainWrite(title string, q checkedQuery) func(context.Context, *portal, bool) ([]string, error) {
	return func(ctx context.Context, p *portal, _ bool) (lines []string, err error) {
		if q.Statement != nil {
			lines, err = s.explainQuery(ctx, q, p.args, false)
		}
		for i := range lines {
			lines[i] = "  " + lines[i]
		}
		return slices.Insert(lines, 0, title), err
	}
}

// checkPerRow refuses aggregates, window functions and sets in the select list
// that stands for a clause of a write. WHERE has the same rules, so it tries them there.
func (s *Session) checkPerRow(pl *plan, clause string, stmt *pg.SelectStmt, rows scratch) error {
	var tests []*pg.Node
	for _, item := range stmt.TargetList {
		calls := false
		walk(item, func(*pg.FuncCall) { calls = true })
		if calls {
			test := &pg.NullTest{Arg: item.GetResTarget().Val, Nulltesttype: pg.NullTestType_IS_NULL, Location: nowhere}
			tests = append(tests, &pg.Node{Node: &pg.Node_NullTest{NullTest: test}})
		}
	}
	if tests == nil {
		return nil
	}
	trial := selectOf()
	trial.WithClause, trial.FromClause = stmt.WithClause, stmt.FromClause
	trial.WhereClause = pg.MakeBoolExprNode(pg.BoolExprType_AND_EXPR, tests, nowhere)
	_, err := s.preparePart(&plan{params: slices.Clone(pl.params)}, trial, nil, rows)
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
	query   checkedQuery
	table   *catalog.Table
	columns column.Schema
	// offsets is set if it reads _offset, which only the commit gives.
	offsets bool
}

// prepareReturning returns nil if the list is empty. joined says that the
// statement reads other tables too.
func (s *Session) prepareReturning(pl *plan, t *catalog.Table, alias string, list []*pg.Node, joined bool) (*returning, error) {
	if len(list) == 0 {
		return nil, nil
	}
	r := &returning{table: t, columns: t.Columns}
	for _, item := range list {
		target := item.GetResTarget()
		if joined && slices.Equal(words(target.Val.GetColumnRef().GetFields()), []string{"*"}) {
			return nil, unsupported("RETURNING the columns of other tables", "Use RETURNING "+column.QuoteName(alias)+".*.").At(at(target.Location))
		}
		walk(item, func(ref *pg.ColumnRef) {
			r.offsets = r.offsets || t.Kind == catalog.Stream && slices.Contains(words(ref.Fields), column.OffsetName)
		})
	}
	if r.offsets {
		r.columns = t.Schema()
	}
	stmt := selectOf()
	stmt.TargetList, stmt.FromClause = list, []*pg.Node{tableNode(scratchSchema, returnedName, alias)}
	var err error
	if r.query, err = s.preparePart(pl, stmt, nil, scratch{returnedName: {Columns: r.columns}}); err != nil {
		return nil, err
	}
	pl.fields = r.query.fields()
	for i := range pl.fields {
		if pl.fields[i].Table == scratchOID {
			pl.fields[i].Table = t.ID
		}
	}
	return r, s.checkPerRow(pl, "RETURNING", stmt, scratch{returnedName: {Columns: r.columns}})
}

func errOffsetsUnknown() error {
	return unsupported("RETURNING _offset in a transaction of several statements", "Offsets are given at the commit. Send the INSERT on its own.")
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
func (s *Session) finish(ctx context.Context, p *portal, tag string, w *written) (outcome, error) {
	out := affected(tag, w.count)
	r := w.returning
	if r == nil {
		return out, nil
	}
	var err error
	if out.counting = rowsSent; !r.offsets {
		out.rows, err = s.runReturning(ctx, p, r, w.kept)
		return out, err
	}
	if s.txn.block {
		return out, errOffsetsUnknown()
	}
	tx := s.txn.tx
	out.afterCommit = func(ctx context.Context) (rows, error) {
		s.begin()
		defer s.rollback()
		return s.runReturning(ctx, p, r, withOffsets(w.kept, tx.Committed(r.table)))
	}
	_, err = s.runReturning(ctx, p, r, withOffsets(w.kept, 0))
	return out, err
}

// withOffsets returns the batches with one more column, which counts from first.
func withOffsets(batches []*column.Batch, first int64) []*column.Batch {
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

func (s *Session) runReturning(ctx context.Context, p *portal, r *returning, batches []*column.Batch) (rows, error) {
	const cellBytes = 24
	result, err := s.runQuery(ctx, r.query, p.args, scratch{returnedName: {Columns: r.columns, Batches: batches}})
	if err != nil {
		return nil, err
	}
	defer result.Close()
	var stored storedRows
	var held budget
	for {
		row, err := result.Next(ctx, p.formats)
		if err != nil {
			return nil, err
		}
		if row == nil {
			return &stored, nil
		}
		cells, size := copyArgs(row, nil)
		stored = append(stored, cells.Values)
		if err := held.spend(size+cellBytes*len(row), "RETURNING"); err != nil {
			return nil, err
		}
	}
}

// eachBatch runs a query that was prepared into columns, and hands its rows to take.
func (s *Session) eachBatch(ctx context.Context, q checkedQuery, args query.Args, rows scratch, columns column.Schema, take func(*column.Batch) error) error {
	result, err := s.runQuery(ctx, q, args, rows)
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
