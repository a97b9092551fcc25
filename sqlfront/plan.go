package sqlfront

import (
	"context"
	"regexp"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/catalog"
	"tocsin/sqlfront/parse"
	"tocsin/storage/column"
	"tocsin/storage/sqlerr"
)

// plan is a statement checked against one catalog, for one session.
type plan struct {
	params []uint32
	// fields is nil if the statement returns no rows.
	fields []Field
	// formats are those of the rows in a simple query.
	formats []int16

	// name is what refusals call a statement that needs more than a reader.
	name  string
	needs catalog.Role
	// reads is set if the statement looks at rows, writes if it changes rows in
	// its transaction, and alters if it changes anything outside it.
	reads, writes, alters bool
	// table is the one that is written.
	table *catalog.Table
	// once marks a write that cannot run again, since its input is gone.
	once bool
	// volatile marks a plan that depends on the session's cursors or statements.
	volatile bool
	// uses lists the tables, views and engines that the statement names.
	uses []string

	run func(context.Context, *portal) (outcome, error)
	// explain is nil for a statement that has no plan to show.
	explain func(ctx context.Context, p *portal, analyze bool) ([]string, error)
}

// command is the plan of a statement that only has an effect.
func command(tag string, do func(context.Context) error) *plan {
	return &plan{run: func(ctx context.Context, _ *portal) (outcome, error) { return outcome{tag: tag}, do(ctx) }}
}

// listing is the plan of a statement that returns a few rows of text.
func listing(tag string, names []string, list func(context.Context, *portal, *storedRows) error) *plan {
	pl := &plan{run: func(ctx context.Context, p *portal) (outcome, error) {
		rows := new(storedRows)
		return outcome{tag: tag, rows: rows}, list(ctx, p, rows)
	}}
	for _, name := range names {
		pl.fields = append(pl.fields, Field{Name: name, Type: column.Text.OID(), Size: -1, Typmod: -1})
	}
	return pl
}

// ddl is the plan of an admin's statement that takes effect at once.
func (s *Session) ddl(tag string, do func(context.Context) ([]sqlerr.Notice, error)) *plan {
	pl := command(tag, func(ctx context.Context) error {
		notices, err := do(ctx)
		if err != nil {
			return err
		}
		s.notice(notices...)
		s.txn.changes++
		return nil
	})
	pl.name, pl.needs, pl.alters = tag, catalog.AdminRole, true
	return pl
}

// permit checks a statement against the user's role and the transaction's mode.
// Every statement passes here, whatever path it came by.
func (s *Session) permit(pl *plan) error {
	role, err := s.role()
	if err != nil {
		return err
	}
	if pl.needs != "" && role != pl.needs && role != catalog.AdminRole {
		return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied for %s", pl.name).
			WithDetail("User %q has the role %s.", s.user, role).WithHint("Connect as a user in the role %s.", pl.needs)
	}
	if s.txn.readOnly && (pl.writes || pl.alters) {
		return sqlerr.New(sqlerr.ReadOnlyTransaction, "cannot execute %s in a read-only transaction", pl.name).
			WithHint("Use BEGIN READ WRITE.")
	}
	if (pl.writes || pl.alters) && s.front.db.Standby() {
		return s.front.db.Writable()
	}
	return nil
}

func (s *Session) plan(st *prepared) (*plan, error) {
	switch n := st.node.(type) {
	case *parse.Insert:
		return s.planValues(n, st.params)
	case *parse.Postgres:
		return s.planPostgres(st, n)
	case *parse.CreateEngine:
		return s.planCreateEngine(n), nil
	case *parse.ResetEngine:
		return s.planResetEngine(n), nil
	case *parse.ShowEngines:
		return s.planShowEngines()
	case *parse.ShowCreateEngine:
		return s.planShowCreateEngine(n.Name), nil
	case *parse.CreateJob:
		return s.planCreateJob(st, n), nil
	case *parse.Drop:
		return s.planDropOwn(n), nil
	case *parse.Subscribe:
		return s.planSubscribe(n), nil
	case *parse.Backup:
		return s.planBackup(n.Directory), nil
	case *parse.AlterCluster:
		return s.planAlterCluster(n), nil
	}
	return command("", func(context.Context) error { return nil }), nil
}

func (s *Session) planPostgres(st *prepared, parsed *parse.Postgres) (*plan, error) {
	switch n := parsed.Tree.Node.(type) {
	case *pg.Node_SelectStmt:
		return s.planSelect(n.SelectStmt, st.params)
	case *pg.Node_InsertStmt:
		return s.planInsert(n.InsertStmt, st.params)
	case *pg.Node_UpdateStmt:
		return s.planUpdate(n.UpdateStmt, st.params)
	case *pg.Node_DeleteStmt:
		return s.planDelete(n.DeleteStmt, st.params)
	case *pg.Node_CopyStmt:
		return s.planCopy(st, n.CopyStmt)
	case *pg.Node_ExplainStmt:
		return s.planExplain(st, n.ExplainStmt)

	case *pg.Node_TransactionStmt:
		return s.planTransaction(n.TransactionStmt)
	case *pg.Node_VariableSetStmt:
		return s.planSet(n.VariableSetStmt), nil
	case *pg.Node_VariableShowStmt:
		return s.planShow(n.VariableShowStmt.Name)
	case *pg.Node_DiscardStmt:
		return s.planDiscard(n.DiscardStmt.Target), nil
	case *pg.Node_PrepareStmt:
		return s.planPrepare(st, n.PrepareStmt), nil
	case *pg.Node_ExecuteStmt:
		return s.planExecute(st, n.ExecuteStmt)
	case *pg.Node_DeallocateStmt:
		return s.planDeallocate(n.DeallocateStmt.Name), nil
	case *pg.Node_DeclareCursorStmt:
		return s.planDeclare(st, n.DeclareCursorStmt)
	case *pg.Node_FetchStmt:
		return s.planFetch(n.FetchStmt), nil
	case *pg.Node_ClosePortalStmt:
		return s.planClose(n.ClosePortalStmt.Portalname), nil
	case *pg.Node_ListenStmt:
		return s.planListen(n.ListenStmt.Conditionname), nil
	case *pg.Node_UnlistenStmt:
		return s.planUnlisten(n.UnlistenStmt.Conditionname), nil

	case *pg.Node_CreateStmt:
		return s.planCreateTable(n.CreateStmt, parsed), nil
	case *pg.Node_AlterTableStmt:
		return s.planAlterTable(n.AlterTableStmt), nil
	case *pg.Node_IndexStmt:
		return s.planCreateIndex(n.IndexStmt)
	case *pg.Node_TruncateStmt:
		return s.planTruncate(n.TruncateStmt), nil
	case *pg.Node_ViewStmt:
		return s.planCreateView(n.ViewStmt), nil
	case *pg.Node_DropStmt:
		return s.planDrop(n.DropStmt)
	case *pg.Node_CreateRoleStmt:
		return s.planCreateUser(n.CreateRoleStmt), nil
	case *pg.Node_AlterRoleStmt:
		return s.planAlterUser(n.AlterRoleStmt), nil
	case *pg.Node_DropRoleStmt:
		return s.planDropUser(n.DropRoleStmt), nil
	}
	return nil, refuseStatement(parsed.Tree)
}

// alternatives says what to do in place of the statements that people try most.
var alternatives = map[string]struct{ name, hint string }{
	"CreateTableAsStmt": {"creating a table or a materialized view from a query", "Use CREATE TABLE, then INSERT ... SELECT. A time-series engine keeps a roll-up current."},
	"CreateSchemaStmt":  {"CREATE SCHEMA", "All tables live in the schema public."},
	"CreatedbStmt":      {"CREATE DATABASE", "There is one database, and any name means it."},
	"CreateTrigStmt":    {"CREATE TRIGGER", "CREATE HANDLER runs SQL on a stream's new rows."},
	"CreateSeqStmt":     {"CREATE SEQUENCE", "A stream numbers its rows in the column _offset."},
	"NotifyStmt":        {"NOTIFY", "Insert a row into a stream: those who LISTEN to it are notified."},
	"VacuumStmt":        {"VACUUM or ANALYZE", "Storage is kept in order in the background."},
	"GrantStmt":         {"GRANT or REVOKE", roleHint},
	"GrantRoleStmt":     {"GRANT or REVOKE", roleHint},
	"MergeStmt":         {"MERGE", "Use INSERT ... ON CONFLICT, or a KEYED table."},
	"LockStmt":          {"LOCK", "Nothing takes locks. A commit fails with 40001 if a row that it changes was changed meanwhile."},
	"RenameStmt":        {"RENAME", "Create the object under the new name, and copy the rows with INSERT ... SELECT."},
}

var capitalized = regexp.MustCompile(`[A-Z][a-z]*`)

func refuseStatement(tree *pg.Node) error {
	kind := string(content(tree.ProtoReflect()).Descriptor().Name())
	if a, ok := alternatives[kind]; ok {
		return unsupported(a.name, a.hint)
	}
	words := capitalized.FindAllString(strings.TrimSuffix(kind, "Stmt"), -1)
	return unsupported(strings.ToUpper(strings.Join(words, " ")), "docs/sql.md lists the statements that tocsin has.")
}
