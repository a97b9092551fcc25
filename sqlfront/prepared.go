package sqlfront

import (
	"context"
	"fmt"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/sqlfront/parse"
	"tocsin/sqlfront/pgtree"
	"tocsin/sqlfront/plan"
	"tocsin/sqlfront/query"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// What one session may keep in named prepared statements.
const (
	maxStatements     = 10_000
	maxStatementBytes = 64 << 20
	// treeWeight is roughly how many times larger than its text a parse tree is.
	treeWeight = 4
)

// prepared is a parsed statement, with its plan for the current catalog.
type prepared struct {
	// text is the whole query string, which positions refer to.
	text string
	// shown is the statement's own text, or empty if that may hold credentials.
	shown string
	// node is nil for an empty statement.
	node parse.Node
	// params are the parameters' types: as declared, and after a check all of them.
	params []uint32
	// fromSQL and cursor mark what PREPARE and DECLARE made.
	fromSQL, cursor bool

	plan *plan.Plan
	// version is that of the catalog which plan was made for.
	version uint64
}

func split(sql string) ([]*prepared, error) {
	parsed, err := parse.Query(sql)
	if err != nil {
		return nil, err
	}
	statements := make([]*prepared, len(parsed))
	for i, p := range parsed {
		st := &prepared{text: sql, node: p.Node}
		if _, job := p.Node.(*parse.CreateJob); !job && st.tree().GetCreateRoleStmt() == nil && st.tree().GetAlterRoleStmt() == nil {
			st.shown = p.Text
		}
		statements[i] = st
	}
	return statements, nil
}

// tree is nil unless PostgreSQL's parser read the statement.
func (st *prepared) tree() *pg.Node {
	if p, ok := st.node.(*parse.Postgres); ok {
		return p.Tree
	}
	return nil
}

func (st *prepared) weight() int {
	if st.tree() != nil {
		return treeWeight * len(st.text)
	}
	return len(st.text)
}

func (s *Session) stale(st *prepared) bool {
	return st.plan == nil || st.plan.Volatile || st.version != s.version()
}

// version grows whenever a name may have come to mean something else.
func (s *Session) version() uint64 { return s.front.db.Catalog().Version + s.temporaries }

// check makes sure that a statement may run now, and that its plan is current.
func (s *Session) check(st *prepared) error {
	if err := s.refuseIfFailed(st); err != nil {
		return err
	}
	if !s.stale(st) {
		return nil
	}
	version := s.version()
	pl, err := s.Plan(plan.Input{Node: st.node, Text: st.text, Shown: st.shown, Params: st.params})
	if err != nil {
		return err
	}
	sameShape := func(a, b plan.Field) bool { return a.Name == b.Name && a.Type == b.Type && a.Typmod == b.Typmod }
	if st.plan != nil && !pl.Volatile && !slices.EqualFunc(st.plan.Fields, pl.Fields, sameShape) {
		return sqlerr.ResultChanged()
	}
	if len(pl.Params) >= len(st.params) {
		st.params = pl.Params
	}
	st.plan, st.version = pl, version
	return nil
}

func (s *Session) statement(name string) (*prepared, error) {
	if st := s.statements[name]; st != nil {
		return st, nil
	}
	if name == "" {
		return nil, sqlerr.New(sqlerr.InvalidStatementName, "unnamed prepared statement does not exist")
	}
	return nil, sqlerr.New(sqlerr.InvalidStatementName, "prepared statement %q does not exist", name).
		WithHint("A prepared statement belongs to the connection that made it.")
}

func (s *Session) keepStatement(name string, st *prepared) error {
	if name != "" {
		if s.statements[name] != nil {
			return sqlerr.New(sqlerr.DuplicatePreparedStatement, "prepared statement %q already exists", name).
				WithHint("DEALLOCATE it, or use another name.")
		}
		weight := len(name) + st.weight()
		if len(s.statements) >= maxStatements || s.statementBytes+weight > maxStatementBytes {
			return sqlerr.New(sqlerr.ProgramLimitExceeded, "a session can keep at most %d prepared statements, of %d MiB in all",
				maxStatements, maxStatementBytes>>20).WithHint("DEALLOCATE the ones that are no longer needed.")
		}
		s.statementBytes += weight
	}
	s.statements[name] = st
	return nil
}

func (s *Session) dropStatement(name string) {
	if st := s.statements[name]; st != nil && name != "" {
		s.statementBytes -= len(name) + st.weight()
	}
	delete(s.statements, name)
}

// dropStatements forgets the named statements.
func (s *Session) dropStatements() {
	for name := range s.statements {
		if name != "" {
			s.dropStatement(name)
		}
	}
}

func (s *Session) planPrepare(stmt *pg.PrepareStmt, in plan.Input) (*plan.Plan, error) {
	return plan.Command("PREPARE", func(context.Context) error {
		st := &prepared{text: in.Text, shown: in.Shown, node: &parse.Postgres{Tree: stmt.Query}, fromSQL: true}
		for _, t := range stmt.Argtypes {
			oid, err := query.TypeOID(t.GetTypeName())
			if err != nil {
				return err
			}
			st.params = append(st.params, oid)
		}
		if err := s.check(st); err != nil {
			return err
		}
		return s.keepStatement(stmt.Name, st)
	}), nil
}

func (s *Session) planDeallocate(stmt *pg.DeallocateStmt, _ plan.Input) (*plan.Plan, error) {
	name := stmt.Name
	if name == "" {
		return plan.Command("DEALLOCATE ALL", func(context.Context) error {
			s.dropStatements()
			return nil
		}), nil
	}
	return plan.Command("DEALLOCATE", func(context.Context) error {
		_, err := s.statement(name)
		s.dropStatement(name)
		return err
	}), nil
}

// planExecute gives the plan of the prepared statement, with arguments put in front.
func (s *Session) planExecute(stmt *pg.ExecuteStmt, in plan.Input) (*plan.Plan, error) {
	st, err := s.statement(stmt.Name)
	if err != nil {
		return nil, err
	}
	if st.tree().GetExecuteStmt() != nil || st.tree().GetExplainStmt() != nil {
		return nil, plan.Unsupported("EXECUTE of an EXECUTE or an EXPLAIN", "Run that statement directly.")
	}
	if err := s.check(st); err != nil {
		s.text = st.text
		return nil, err
	}
	if len(stmt.Params) != len(st.params) {
		return nil, sqlerr.New(sqlerr.SyntaxError, "wrong number of parameters for prepared statement %q", stmt.Name).
			WithDetail("Expected %d parameters but got %d.", len(st.params), len(stmt.Params))
	}
	inner := st.plan
	bind := func(ctx context.Context, p *plan.Call) (*plan.Call, error) {
		values, err := s.evaluate(ctx, stmt.Params, st.params)
		if err == nil {
			s.text = st.text
		}
		return &plan.Call{Args: query.Args{Values: values}, Formats: p.Formats}, err
	}
	pl := *inner
	pl.Params, pl.Volatile = nil, true
	pl.Run = func(ctx context.Context, p *plan.Call) (plan.Outcome, error) {
		bound, err := bind(ctx, p)
		if err != nil {
			return plan.Outcome{}, err
		}
		out, err := inner.Run(ctx, bound)
		if err == nil {
			s.text = in.Text
		}
		return out, err
	}
	if inner.Explain != nil {
		pl.Explain = func(ctx context.Context, p *plan.Call, analyze bool) ([]string, error) {
			bound, err := bind(ctx, p)
			if err != nil {
				return nil, err
			}
			return inner.Explain(ctx, bound, analyze)
		}
	}
	return &pl, nil
}

// evaluate returns the text forms of expressions cast to the types, with nil for NULL.
func (s *Session) evaluate(ctx context.Context, expressions []*pg.Node, types []uint32) ([][]byte, error) {
	values := make([][]byte, len(expressions))
	into := make(column.Schema, len(expressions))
	literal := true
	for i, e := range expressions {
		// A type that no column holds in full is read from its text later.
		kind, ok := column.KindOf(types[i])
		if !ok || kind == column.Numeric {
			kind = column.Text
		}
		into[i] = column.Column{Name: fmt.Sprintf("$%d", i+1), Type: column.Of(kind)}
		text, _ := pgtree.ConstantText(e)
		c := e.GetAConst()
		values[i], literal = append([]byte{}, text...), literal && (c.GetSval() != nil || c.GetIval() != nil && kind.IsInteger())
	}
	if literal {
		return values, nil
	}
	q, err := s.PrepareQuery(pgtree.SelectOf(expressions...), nil, into, nil)
	if err != nil {
		return nil, err
	}
	result, err := s.RunQuery(ctx, q, query.Args{}, nil)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	row, err := result.Next(ctx, nil)
	args, _ := plan.CopyArgs(row, nil)
	if err == nil && row == nil {
		err = plan.Unsupported("a set as an argument of EXECUTE", "Give one value for each parameter.")
	}
	return args.Values, err
}
