package sqlfront

import (
	"maps"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"tocsin/engine/catalog"
	"tocsin/engine/sysview"
	"tocsin/engine/txn"
	"tocsin/sqlfront/ddl"
	"tocsin/sqlfront/dump"
	"tocsin/sqlfront/pgcatalog"
	"tocsin/sqlfront/pgtree"
	"tocsin/sqlfront/plan"
	"tocsin/sqlfront/query"
	"tocsin/storage/column"
)

// env is what one query sees. It implements query.Env.
type env struct {
	s       *Session
	reader  *txn.Reader
	catalog *catalog.Catalog
	scratch plan.Scratch
	// checking is set while a statement is only being prepared.
	checking bool
	system   *pgcatalog.Catalog
	// prepared and cursors are copied when a query names their views, since a
	// scan may go on while the session changes.
	prepared []pgcatalog.Prepared
	cursors  []pgcatalog.Cursor
}

// newEnv returns a view of the database through tx. Its reader must be closed.
func (s *Session) newEnv(tx *txn.Txn, rows plan.Scratch) (*env, error) {
	reader, err := tx.Read()
	if err != nil {
		return nil, err
	}
	return &env{s: s, reader: reader, catalog: reader.Catalog(), scratch: rows}, nil
}

// checkingEnv returns a view of the newest catalog, for preparing statements.
func (s *Session) checkingEnv(rows plan.Scratch) (*env, error) {
	tx := s.front.db.Begin()
	defer tx.Rollback()
	e, err := s.newEnv(tx, rows)
	if err == nil {
		e.checking = true
	}
	return e, err
}

// Relation looks for a plain name in pg_catalog, then in public, then along the
// search path. So a view means the same to every session.
func (e *env) Relation(schema, name string) (*query.Relation, error) {
	switch schema {
	case "":
		if e.s.msg != nil && name == plan.MessageTable {
			return &query.Relation{Schema: plan.ScratchSchema, Name: name, Source: e.s.msg}, nil
		}
		if t := e.s.Temporary(name); t != nil {
			return &query.Relation{Schema: plan.ScratchSchema, Name: name, Source: &column.Rows{Columns: t.Table.Columns, Batches: t.Batches}}, nil
		}
		for _, schema := range slices.Concat([]string{"pg_catalog", plan.PublicSchema}, e.s.values.SearchPath) {
			if schema == "" {
				continue
			}
			if r, err := e.Relation(schema, name); r != nil || err != nil {
				return r, err
			}
		}
	case plan.PublicSchema:
		return e.userRelation(name)
	case plan.SystemSchema:
		if columns := sysview.Columns(name); columns != nil {
			r := &query.Relation{Schema: schema, Name: name, OID: pgcatalog.SystemViewOID(name), Source: &column.Rows{Columns: columns}, Labels: sysview.Labels}
			var err error
			if !e.checking {
				r.Source, err = e.s.front.db.Views.Source(e.reader, name)
			}
			return r, err
		}
	case plan.ScratchSchema:
		if rows := e.scratch[name]; rows != nil {
			return &query.Relation{Schema: schema, Name: name, OID: plan.ScratchOID, Source: rows}, nil
		}
	default:
		if name == "pg_prepared_statements" || name == "pg_cursors" {
			e.copySessionObjects()
		}
		return e.pgCatalog().Relation(schema, name), nil
	}
	return nil, nil
}

func (e *env) userRelation(name string) (*query.Relation, error) {
	r := &query.Relation{Schema: plan.PublicSchema, Name: name}
	if v := e.catalog.Views[name]; v != nil {
		r.OID, r.Query, r.Columns = v.ID, ddl.ViewQuery(v), v.Columns.Names()
		return r, nil
	}
	if q := e.catalog.Sequences[name]; q != nil {
		r.OID, r.Source = q.ID, pgcatalog.SequenceRelation(q, effects{e.s})
		return r, nil
	}
	t, eng := e.catalog.Tables[name], e.catalog.Engines[name]
	switch {
	case eng != nil:
		r.OID = eng.ID
	case t == nil:
		return nil, nil
	case e.checking:
		r.OID, r.Key, r.Source = t.ID, t.Key, &column.Rows{Columns: t.Schema()}
		return r, nil
	default:
		extent, err := e.reader.Extent(t.ID)
		if err != nil {
			return nil, err
		}
		r.OID, r.Key, r.Rows = t.ID, t.Key, extent.Rows()
	}
	var err error
	r.Source, err = e.reader.Source(name)
	return r, err
}

func (e *env) pgCatalog() *pgcatalog.Catalog {
	if e.system != nil {
		return e.system
	}
	shown := e.s.shown()
	describe := func(stmt *pg.SelectStmt) ([]query.Field, error) {
		// A session of its own, since this may run beside the caller's.
		alone := &env{s: e.s.front.newSession(nobody{}, shown.user, shown.values), reader: e.reader, catalog: e.catalog, checking: true}
		st, err := query.Prepare(stmt, nil, alone)
		if err != nil {
			return nil, err
		}
		return st.Fields, nil
	}
	e.system = pgcatalog.New(pgcatalog.State{
		Catalog:  e.catalog,
		User:     e.s.user,
		Session:  effects{e.s},
		ForDump:  e.s.application() == "pg_dump",
		Prepared: func() []pgcatalog.Prepared { return e.prepared },
		Cursors:  func() []pgcatalog.Cursor { return e.cursors },
		Tables:   func() (column.Source, error) { return e.s.front.db.Views.Source(e.reader, "tables") },
		Settings: func() (all []pgcatalog.Setting) {
			for _, s := range shown.all() {
				value, unit := s.InUnit()
				all = append(all, pgcatalog.Setting{Name: s.Name, Value: value, Unit: unit, Description: s.Description})
			}
			return all
		},
		ViewQuery: func(v *catalog.View) (string, error) { return dump.ViewQuery(v, describe) },
		Describe: func(name string) (attributes []pgcatalog.Attribute, _ error) {
			fields, err := describe(pgtree.SelectAll(plan.PublicSchema, name, nil))
			for _, f := range fields {
				attributes = append(attributes, pgcatalog.Attribute{Name: f.Name, Type: f.Type, Typmod: f.Typmod})
			}
			return attributes, err
		},
	})
	return e.system
}

func (e *env) copySessionObjects() {
	e.prepared, e.cursors = nil, nil
	for _, name := range slices.Sorted(maps.Keys(e.s.statements)) {
		if st := e.s.statements[name]; name != "" {
			e.prepared = append(e.prepared, pgcatalog.Prepared{Name: name, Statement: st.shown, FromSQL: st.fromSQL})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.s.portals)) {
		if p := e.s.portals[name]; name != "" {
			e.cursors = append(e.cursors, pgcatalog.Cursor{
				Name: name, Statement: p.statement.shown, Holdable: p.hold, Binary: slices.Contains(p.Formats, plan.BinaryFormat),
			})
		}
	}
}

func (e *env) Functions(name string) []query.Function { return e.pgCatalog().Functions(name) }

func (e *env) TableFunction(schema, name string, args []*string) (column.Source, error) {
	if rows := e.pgCatalog().TableFunction(schema, name, args); rows != nil {
		return rows, nil
	}
	if schema != plan.SystemSchema && (schema != "" || !slices.Contains(e.s.values.SearchPath, plan.SystemSchema)) {
		return nil, nil
	}
	if name == "try_source" {
		return e.trySource(args)
	}
	return e.engineFunction(name, args)
}

func (e *env) Setting(name string) (string, error) {
	setting, err := e.s.shown().get(name)
	return setting.Value, err
}

func (e *env) SetConfig(name, value string, local bool) (string, error) {
	if e.checking {
		return value, nil
	}
	if err := e.s.set(name, value, local); err != nil {
		return "", err
	}
	return e.Setting(name)
}

func (e *env) Facts() query.Facts {
	s := e.s
	version, _ := s.values.Get("server_version")
	f := query.Facts{
		Zone: s.values.Zone, User: s.user, Database: databaseName, Version: "PostgreSQL " + version.Value,
		BackendPID: s.pid, Transaction: s.txn.started, Statement: s.txn.started, Standby: s.front.db.Standby(),
	}
	if s.txn.tx == nil || s.txn.block || s.txn.statements > 1 {
		f.Statement = s.now()
	}
	if s.txn.tx == nil {
		f.Transaction = f.Statement
	}
	return f
}
