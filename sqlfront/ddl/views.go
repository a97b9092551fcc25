package sqlfront

import (
	"context"
	"maps"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/catalog"
	"tocsin/sqlfront/parse"
	"tocsin/sqlfront/query"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

func (s *Session) planCreateView(stmt *pg.ViewStmt) *plan {
	return s.ddl("CREATE VIEW", func(ctx context.Context) ([]sqlerr.Notice, error) {
		if stmt.View.Relpersistence != "p" || stmt.Options != nil || stmt.WithCheckOption != pg.ViewCheckOption_NO_CHECK_OPTION {
			return nil, unsupported("a temporary view, or a view with options", "Create an ordinary view.")
		}
		name, err := relationName(stmt.View)
		if err != nil {
			return nil, err
		}
		q, err := s.prepareQuery(stmt.Query.GetSelectStmt(), nil, nil, nil)
		if err != nil {
			return nil, err
		}
		if len(q.Params) > 0 {
			return nil, sqlerr.New(sqlerr.UndefinedParameter, "there is no parameter $1").WithHint("A view cannot have parameters.")
		}
		v := catalog.View{Name: name, Uses: q.tables()}
		if v.Columns, err = viewColumns(q.Fields, words(stmt.Aliases)); err != nil {
			return nil, err
		}
		if v.Query, err = pg.Deparse(&pg.ParseResult{Version: treeVersion, Stmts: []*pg.RawStmt{{Stmt: stmt.Query}}}); err != nil {
			return nil, err
		}
		if stmt.Replace && s.front.db.Catalog().Views[name] != nil {
			if err := s.checkReplacement(&v, q.Fields); err != nil {
				return nil, err
			}
		}
		return nil, s.front.db.Define.CreateView(ctx, v, stmt.Replace)
	})
}

// treeVersion is that of the parser's trees, which Deparse asks for.
const treeVersion = 170007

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

// viewQuery returns a query for the columns that a view was made with. A star
// in its own may have come to stand for more.
func viewQuery(v *catalog.View) string {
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
func (s *Session) checkReplacement(v *catalog.View, fields []query.Field) error {
	old, err := s.prepareQuery(selectAll(publicSchema, v.Name, nil), nil, nil, nil)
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
	return s.checkViews(v.Name, func(c *catalog.Catalog) {
		c.Views = maps.Clone(c.Views)
		c.Views[v.Name] = v
	})
}

func (s *Session) checkViewsOf(t *catalog.Table) error {
	return s.checkViews(t.Name, func(c *catalog.Catalog) {
		c.Tables = maps.Clone(c.Tables)
		c.Tables[t.Name] = t
	})
}

// checkViews refuses to give a relation more columns if that would break a view
// of it, or move its columns. A view is kept as text, so its stars are expanded anew.
func (s *Session) checkViews(relation string, change func(*catalog.Catalog)) error {
	before, err := s.checkingEnv(nil)
	if err != nil {
		return err
	}
	defer before.reader.Close()
	changed := *before.catalog
	change(&changed)
	after := &env{s: s, reader: before.reader, catalog: &changed, checking: true}
	same := func(a, b query.Field) bool {
		// A view that is replaced may take its columns from elsewhere.
		return a == b || changed.Views[relation] != nil && a.Name == b.Name && a.Type == b.Type
	}
	for _, v := range before.catalog.Views {
		if !slices.Contains(v.Uses, relation) {
			continue
		}
		node, err := oneStatement(v.Query)
		if err != nil {
			return err
		}
		tree := node.(*parse.Postgres).Tree.GetSelectStmt()
		was, err := query.Prepare(tree, nil, before)
		if err != nil {
			return err
		}
		n := len(v.Columns)
		if is, err := query.Prepare(tree, nil, after); err != nil || len(is.Fields) < n || !slices.EqualFunc(was.Fields[:n], is.Fields[:n], same) {
			return sqlerr.New(sqlerr.DependentObjectsStillExist, "this change to %q would change the meaning of view %q", relation, v.Name).
				WithHint("Replace the view with one that lists its columns, each with its table.")
		}
	}
	return nil
}
