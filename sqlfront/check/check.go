// Package check works out CHECK constraints, as queries over the rows that are written, so that
// they mean what they do in PostgreSQL. It knows nothing of sessions or transactions.
package check

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/catalog"
	"tocsin/sqlfront/pgtree"
	"tocsin/sqlfront/query"
	"tocsin/sqlfront/query/host"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// numberColumn numbers the rows for the query.
var numberColumn = column.Column{Name: host.OrderColumn, Type: column.Of(column.Int8), Hidden: true}

// Checker runs checks. Its methods may be called concurrently.
type Checker struct {
	Queries *query.Engine
	Now     func() time.Time
	// byTable holds the *prepared of each table, by ID.
	byTable sync.Map
}

// prepared has a table's checks, as one query for each time zone.
type prepared struct {
	table   *catalog.Table
	queries map[string]*query.Statement
}

// Parse reads the expression of a check.
func Parse(c catalog.Check) (*pg.Node, error) {
	parsed, err := pg.Parse("SELECT " + c.Expression)
	if err != nil {
		return nil, err
	}
	return parsed.Stmts[0].Stmt.GetSelectStmt().TargetList[0].GetResTarget().Val, nil
}

// Validate refuses an expression that is no condition on one row of t.
func Validate(t *catalog.Table, expression *pg.Node, zone *time.Location) (err error) {
	pgtree.Walk(expression, func(sub *pg.SubLink) {
		err = sqlerr.New(sqlerr.FeatureNotSupported, "cannot use subquery in check constraint").At(pgtree.At(sub.Location))
	})
	pgtree.Walk(expression, func(p *pg.ParamRef) {
		err = sqlerr.New(sqlerr.UndefinedParameter, "there is no parameter $%d", p.Number).At(pgtree.At(p.Location))
	})
	pgtree.Walk(expression, func(call *pg.FuncCall) {
		if name := pgtree.Words(call.Funcname); slices.Contains([]string{"current_setting", "set_config"}, name[len(name)-1]) {
			err = errNoSession()
		}
	})
	pgtree.Walk(expression, func(f *pg.SQLValueFunction) {
		if f.Op >= pg.SQLValueFunctionOp_SVFOP_CURRENT_ROLE {
			err = errNoSession()
		}
	})
	if err != nil {
		return err
	}
	stmt := pgtree.SelectAll("", t.Name, nil)
	stmt.WhereClause = expression
	if _, err := query.Prepare(stmt, nil, &env{table: t, zone: zone}); err != nil {
		e := sqlerr.From(err)
		e.Message = strings.Replace(e.Message, "WHERE", "CHECK", 1)
		return e
	}
	return nil
}

func (c *Checker) prepare(t *catalog.Table) (*prepared, error) {
	if found, ok := c.byTable.Load(t.ID); ok && found.(*prepared).table == t {
		return found.(*prepared), nil
	}
	// As in PostgreSQL, the checks are tried in the order of their names.
	checks := slices.SortedFunc(slices.Values(t.Checks), func(a, b catalog.Check) int { return strings.Compare(a.Name, b.Name) })
	cases := map[string]string{}
	for _, check := range checks {
		cases[check.Zone] += fmt.Sprintf(" WHEN NOT (%s) THEN %s", check.Expression, column.QuoteLiteral(check.Name))
	}
	p := &prepared{table: t, queries: map[string]*query.Statement{}}
	for name, whens := range cases {
		zone, err := column.LoadZone(name)
		if err != nil {
			return nil, err
		}
		parsed, err := pg.Parse(fmt.Sprintf("SELECT * FROM (SELECT %s, CASE%s END FROM checked) AS found (n, name) WHERE name IS NOT NULL",
			column.QuoteName(numberColumn.Name)+" + 0", whens))
		if err != nil {
			return nil, err
		}
		if p.queries[name], err = query.Prepare(parsed.Stmts[0].Stmt.GetSelectStmt(), nil, &env{table: t, zone: zone}); err != nil {
			return nil, err
		}
	}
	c.byTable.Store(t.ID, p)
	return p, nil
}

// Check refuses rows if one of them makes one of t's checks false.
func (c *Checker) Check(ctx context.Context, t *catalog.Table, rows *column.Batch) error {
	p, err := c.prepare(t)
	if err != nil {
		return err
	}
	numbers := column.NewVector(numberColumn.Type)
	for i := range rows.Len() {
		numbers.AppendInt(int64(i))
	}
	numbered := &column.Batch{Columns: append(slices.Clip(rows.Columns), numbers)}
	for _, name := range slices.Sorted(maps.Keys(p.queries)) {
		zone, err := column.LoadZone(name)
		if err != nil {
			return err
		}
		if err := c.run(ctx, p.queries[name], &env{table: t, rows: []*column.Batch{numbered}, zone: zone, now: c.Now()}); err != nil {
			return err
		}
	}
	return nil
}

func (c *Checker) run(ctx context.Context, st *query.Statement, e *env) error {
	result, err := c.Queries.Run(ctx, st, query.Args{}, e)
	if err != nil {
		return sqlerr.From(err).At(0)
	}
	defer result.Close()
	found, err := result.Next(ctx, nil)
	if err != nil {
		return sqlerr.From(err).At(0)
	}
	if found == nil {
		return nil
	}
	i, err := strconv.Atoi(string(found[0]))
	if err != nil {
		return err
	}
	var values []string
	for _, v := range e.rows[0].Pick(e.table.Columns.Visible()).Columns {
		if v.IsNull(i) {
			values = append(values, "null")
		} else {
			values = append(values, fmt.Sprintf("%.64s", v.FormatText(nil, i, e.zone)))
		}
	}
	name := string(found[1])
	return e.table.ErrViolation(sqlerr.CheckViolation, name, "new row for relation %q violates check constraint %q", e.table.Name, name).
		WithDetail("Failing row contains (%s).", strings.Join(values, ", "))
}

// env shows a query the rows, under any name, and nothing else. It implements query.Env.
type env struct {
	table *catalog.Table
	rows  []*column.Batch
	zone  *time.Location
	now   time.Time
}

func (e *env) Relation(schema, name string) (*query.Relation, error) {
	if schema != "" {
		return nil, nil
	}
	return &query.Relation{Name: name, Source: &column.Rows{Columns: append(slices.Clip(e.table.Columns), numberColumn), Batches: e.rows}}, nil
}

func errNoSession() error {
	return sqlerr.New(sqlerr.FeatureNotSupported, "a check constraint cannot use a session's user or settings").WithHint("Write the value into the constraint.")
}

func (*env) TableFunction(_, _ string, _ []*string) (column.Source, error) { return nil, nil }
func (*env) Functions(string) []query.Function                             { return nil }
func (*env) Setting(string) (string, error)                                { return "", errNoSession() }
func (*env) SetConfig(_, _ string, _ bool) (string, error)                 { return "", errNoSession() }
func (e *env) Facts() query.Facts {
	return query.Facts{Zone: e.zone, Transaction: e.now, Statement: e.now}
}
