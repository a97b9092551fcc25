package ddl

import (
	"context"
	"maps"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/catalog"
	"tocsin/sqlfront/parse"
	"tocsin/sqlfront/pgtree"
	"tocsin/sqlfront/plan"
	"tocsin/sqlfront/query"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

func planCreateView(s plan.Session, stmt *pg.ViewStmt, _ plan.Input) (*plan.Plan, error) {
	return plan.Change(s, "CREATE VIEW", func(ctx context.Context) ([]sqlerr.Notice, error) {
		if stmt.View.Relpersistence != "p" || stmt.Options != nil || stmt.WithCheckOption != pg.ViewCheckOption_NO_CHECK_OPTION {
			return nil, plan.Unsupported("a temporary view, or a view with options", "Create an ordinary view.")
		}
		name, err := plan.RelationName(stmt.View)
		if err != nil {
			return nil, err
		}
		q, err := s.PrepareQuery(stmt.Query.GetSelectStmt(), nil, nil, nil)
		if err != nil {
			return nil, err
		}
		if len(q.Params) > 0 {
			return nil, sqlerr.New(sqlerr.UndefinedParameter, "there is no parameter $1").WithHint("A view cannot have parameters.")
		}
		if slices.ContainsFunc(q.Uses, func(use query.Name) bool { return use.Schema == plan.ScratchSchema }) {
			return nil, plan.Unsupported("a view of a temporary table", "Use an ordinary table.")
		}
		v := catalog.View{Name: name, Uses: q.Tables()}
		if v.Columns, err = viewColumns(q.Fields, pgtree.Words(stmt.Aliases)); err != nil {
			return nil, err
		}
		if v.Query, err = deparse(stmt.Query); err != nil {
			return nil, err
		}
		if stmt.Replace && s.DB().Catalog().Views[name] != nil {
			if err := checkReplacement(s, &v, q.Fields); err != nil {
				return nil, err
			}
		}
		return nil, s.DB().Define.CreateView(ctx, v, stmt.Replace)
	}), nil
}

// treeVersion is that of the parser's trees, which Deparse asks for.
const treeVersion = 170007

func deparse(stmt *pg.Node) (string, error) {
	return pg.Deparse(&pg.ParseResult{Version: treeVersion, Stmts: []*pg.RawStmt{{Stmt: stmt}}})
}

func viewColumns(fields []query.Field, names []string) (column.Schema, error) {
	if len(names) > len(fields) {
		return nil, sqlerr.New(sqlerr.SyntaxError, "CREATE VIEW specifies more column names than columns")
	}
	var columns column.Schema
	for i, f := range fields {
		if i < len(names) {
			f.Name = names[i]
		}
		if columns.Index(f.Name) >= 0 {
			return nil, sqlerr.New(sqlerr.DuplicateColumn, "column %q specified more than once", f.Name).
				WithHint("Give each column a name of its own with AS.")
		}
		kind, ok := column.KindOf(f.Type)
		if !ok {
			kind = column.Text
		}
		columns = append(columns, column.Column{Name: f.Name, Type: column.Of(kind)})
	}
	return columns, nil
}

// ViewQuery returns a query for the columns that a view was made with. A star
// in its own may have come to stand for more.
func ViewQuery(v *catalog.View) string {
	if !strings.Contains(strings.ReplaceAll(v.Query, "(*)", ""), "*") {
		return v.Query
	}
	names := v.Columns.Names()
	for i := range names {
		names[i] = column.QuoteName(names[i])
	}
	list := strings.Join(names, ", ")
	return "SELECT " + list + " FROM (" + v.Query + ") AS v (" + list + ")"
}

// checkReplacement lets a new definition only add columns, at the end.
func checkReplacement(s plan.Session, v *catalog.View, fields []query.Field) error {
	old, err := s.PrepareQuery(pgtree.SelectAll(plan.PublicSchema, v.Name, nil), nil, nil, nil)
	if err != nil {
		return err
	}
	const hint = "A replacement can only add columns at the end. Drop the view first."
	for i, f := range old.Fields {
		switch {
		case i >= len(fields):
			return sqlerr.New(sqlerr.InvalidTableDefinition, "cannot drop columns from view").WithHint(hint)
		case f.Name != v.Columns[i].Name:
			return sqlerr.New(sqlerr.InvalidTableDefinition, "cannot change name of view column %q to %q", f.Name, v.Columns[i].Name).WithHint(hint)
		case f.Type != fields[i].Type:
			return sqlerr.New(sqlerr.InvalidTableDefinition, "cannot change data type of view column %q", f.Name).WithHint(hint)
		}
	}
	return checkViews(s, v.Name, func(c *catalog.Catalog) {
		c.Views = maps.Clone(c.Views)
		c.Views[v.Name] = v
	})
}

// checkViews refuses to change a relation's columns if that would break a view
// of it, or move its columns. A view is kept as text, so its stars are expanded anew.
func checkViews(s plan.Session, relation string, change func(*catalog.Catalog)) error {
	before := s.DB().Catalog()
	changed := *before
	change(&changed)
	same := func(a, b query.Field) bool {
		// A view that is replaced may take its columns from elsewhere.
		return a == b || changed.Views[relation] != nil && a.Name == b.Name && a.Type == b.Type
	}
	for _, v := range before.Views {
		if !slices.Contains(v.Uses, relation) {
			continue
		}
		node, err := parse.One(v.Query)
		if err != nil {
			return err
		}
		tree := node.(*parse.Postgres).Tree.GetSelectStmt()
		was, err := s.PrepareUnder(before, tree)
		if err != nil {
			return err
		}
		n := len(v.Columns)
		if is, err := s.PrepareUnder(&changed, tree); err != nil || len(is.Fields) < n || !slices.EqualFunc(was.Fields[:n], is.Fields[:n], same) {
			return sqlerr.New(sqlerr.DependentObjectsStillExist, "this change to %q would change the meaning of view %q", relation, v.Name).
				WithHint("Drop the view first, or replace it with one that lists the columns it needs, each with its table.")
		}
	}
	return nil
}
