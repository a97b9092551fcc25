// Package translate checks a SELECT as PostgreSQL would, giving every name its
// meaning and every expression its type, and writes it in DuckDB's dialect.
// Nothing of the user's text reaches that SQL: every name in it is generated,
// and every constant is printed from its value. It does not run anything.
package translate

import (
	"slices"
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/sqlfront/query/builtin"
	"tocsin/sqlfront/query/host"
	"tocsin/sqlfront/query/syntax"
	"tocsin/sqlfront/query/value"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

const (
	maxDepth      = 200
	maxParams     = 65535
	maxResultSize = 1664
	// maxNodes and maxRelations bound a statement once its views are expanded.
	maxNodes     = 1 << 20
	maxRelations = 2000
	maxJoined    = 100
)

// Runtime is what the SQL will run in, as duck.Job is.
type Runtime interface {
	builtin.Runtime
	Table(source column.Source, types []*value.Type, rows int64, bounds *[]column.Bound) string
}

// Request is a statement to translate.
type Request struct {
	Statement *pg.SelectStmt
	Env       host.Env
	// Params has the parameters' types, with nil for one to infer.
	Params []*value.Type
	// Into, if any, has the columns that the rows are to be stored in.
	Into column.Schema
	// Runtime and Argument are nil when the statement is only checked.
	Runtime  Runtime
	Argument func(codec *value.Codec, place int) value.Datum
}

// Column is one column of a result.
type Column struct {
	Name   string
	Type   *value.Type
	Typmod int32
	// Table and Number say where the values are stored, or are zero.
	Table  uint32
	Number uint16
}

// Name is a relation's schema and name.
type Name struct{ Schema, Name string }

// Plan is a translated statement.
type Plan struct {
	SQL     string
	Columns []Column
	Params  []*value.Type
	Uses    []Name
	// Rows, unless nil, is the result, which was known without running SQL.
	Rows    [][]value.Datum
	Builder *builtin.Builder
}

type translator struct {
	Request
	b             *builtin.Builder
	arguments     map[int]builtin.Term
	uses          []Name
	subqueryNames syntax.Subqueries

	aliases, depth, nodes, relations int
	// planning estimates the work of planning the joins.
	planning int
	// guardedSubLinks counts the subqueries at hand that only some rows need, and
	// outerRisks what was seen in those that might fail on an outer row's values.
	guardedSubLinks, outerRisks int
	// barriers names the constructs at hand through which a query may not refer to itself.
	barriers []string
	// windows counts the definitions of windows at hand.
	windows int
	// collated is set once there has been a COLLATE.
	collated bool
	// nested counts the views and function bodies being expanded, and pos is the
	// place in the statement that errors without one of their own refer to.
	nested, pos int
}

// Translate checks a statement and writes its SQL. It does not change the tree.
func Translate(r Request) (plan *Plan, err error) {
	t := &translator{Request: r, arguments: map[int]builtin.Term{}, subqueryNames: syntax.Subqueries{}}
	t.Params = slices.Clone(r.Params)
	err = value.Try(func() {
		t.b = builtin.NewBuilder(r.Env, r.Runtime)
		plan = t.plan()
	})
	if err != nil {
		if e := sqlerr.From(err); e.Position == 0 || t.nested > 0 {
			e.Position = t.pos
		}
	}
	return plan, err
}

func (t *translator) plan() *Plan {
	q := t.query(t.Statement, nil, options{into: t.Into, untyped: true})
	t.convert(q, func(i int, e *expr) *expr {
		if i < len(t.Into) {
			return t.assign(e, t.Into[i])
		}
		return t.typed(e)
	})
	if place := slices.Index(t.Params, nil); place >= 0 {
		panic(fault(0, sqlerr.IndeterminateDatatype, "could not determine data type of parameter $%d", place+1).WithHint("Give it a type, as in $%d::text.", place+1))
	}
	plan := &Plan{SQL: q.sql(), Params: t.Params, Uses: t.uses, Rows: q.constants(), Builder: t.b}
	for _, c := range q.targets {
		plan.Columns = append(plan.Columns, Column{c.name, c.Type, c.typmod, c.table, c.number})
	}
	return plan
}

func (t *translator) alias() string {
	t.aliases++
	return "t" + strconv.Itoa(t.aliases)
}

// at notes a node's location as the place of coming errors, and returns it as a position.
func (t *translator) at(location int32) int {
	if t.nested == 0 && location >= 0 {
		t.pos = int(location) + 1
	}
	return t.pos
}

// descend counts a node, and a level of nesting until the result is called.
func (t *translator) descend() (ascend func()) {
	t.depth++
	if t.nodes++; t.depth > maxDepth || t.nodes > maxNodes {
		panic(sqlerr.New(sqlerr.StatementTooComplex, "the statement is too complex").
			WithHint("Expressions and subqueries may be nested %d deep.", maxDepth))
	}
	return func() { t.depth-- }
}

// expand translates the text of a view or of a function.
func (t *translator) expand(text string, translate func(*pg.SelectStmt)) {
	tree := value.Must(pg.Parse(text))
	if len(tree.Stmts) != 1 || tree.Stmts[0].Stmt.GetSelectStmt() == nil {
		value.Raise(sqlerr.InvalidObjectDefinition, "the definition of a view or function is not one SELECT")
	}
	t.nested++
	translate(tree.Stmts[0].Stmt.GetSelectStmt())
	t.nested--
}

func fault(pos int, code sqlerr.Code, format string, args ...any) *sqlerr.Error {
	return sqlerr.New(code, format, args...).At(pos)
}

func each[T, U any](xs []T, f func(T) U) []U {
	ys := make([]U, len(xs))
	for i, x := range xs {
		ys[i] = f(x)
	}
	return ys
}
