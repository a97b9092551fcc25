package pgcatalog

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"tocsin/engine/catalog"
	"tocsin/engine/spec"
	"tocsin/engine/sysview"
	"tocsin/storage/column"
)

// OIDs that PostgreSQL fixes, and ours, which lie in ranges that it leaves free.
const (
	ownerOID      = 10
	tablespaceOID = 1663
	btreeOID      = 403

	firstMethodOID     = 9000
	firstRoleOID       = 9010
	firstSystemViewOID = 9100
	firstFunctionOID   = 9500
	// What belongs to a table has the table's OID plus one of these.
	indexOffset      = 1 << 29
	constraintOffset = 2 << 29
	ruleOffset       = 5 << 28
	// pgAdmin takes a database with a low OID for one of the system's, and hides it.
	databaseOID     = 1 << 28
	firstDefaultOID = 3 << 29
)

// databaseName is also the name of the admin who owns everything.
const databaseName = "tocsin"

type namespace struct {
	oid  uint32
	name string
}

var (
	catalogSchema     = namespace{11, "pg_catalog"}
	publicSchema      = namespace{2200, "public"}
	tocsinSchema      = namespace{9099, "tocsin"}
	informationSchema = namespace{13207, "information_schema"}
	namespaces        = []namespace{catalogSchema, publicSchema, tocsinSchema, informationSchema}
)

// The values of relkind.
const (
	tableKind    = "r"
	viewKind     = "v"
	indexKind    = "i"
	sequenceKind = "S"
)

// class is anything that has a row in pg_class.
type class struct {
	oid        uint32
	schema     namespace
	name, kind string
	// attributes is nil for a view or an engine, whose columns State.Describe knows.
	attributes []attribute
	table      *catalog.Table // of a user's table, or of its index
	query      string         // of a user's view
	index      *index
	sequence   *catalog.Sequence
	comments   catalog.Comments
}

type attribute struct {
	Attribute
	// number is attnum: from 1, and negative for _offset, which tools then
	// leave out as they do PostgreSQL's system columns.
	number  int
	notNull bool
	// initial is the default as PostgreSQL prints it, or nil.
	initial  any
	identity catalog.Identity
	dropped  bool
}

type classes struct {
	all   []*class // by OID
	byOID map[uint32]*class
}

// SystemViewOID returns the OID of the view tocsin.name.
func SystemViewOID(name string) uint32 {
	return firstSystemViewOID + uint32(slices.Index(sysview.Names(), name))
}

func (c *Catalog) listClasses() classes {
	var all []*class
	for _, l := range layouts().all {
		all = append(all, &l.class)
	}
	for _, name := range sysview.Names() {
		if c.state.ForDump {
			break
		}
		columns := sysview.Columns(name)
		all = append(all, &class{oid: SystemViewOID(name), schema: tocsinSchema, name: name, kind: viewKind, attributes: c.attributesOf(&catalog.Table{Columns: columns})})
	}
	taken := map[string]bool{}
	for _, t := range slices.SortedFunc(maps.Values(c.state.Catalog.Tables), func(a, b *catalog.Table) int { return cmp.Compare(a.ID, b.ID) }) {
		if t.Kind == catalog.Feed {
			continue
		}
		table := &class{oid: t.ID, schema: publicSchema, name: t.Name, kind: tableKind, attributes: c.attributesOf(t), table: t, comments: t.Comments}
		all = append(all, table)
		if t.Kind == catalog.Stream {
			table.attributes = append(table.attributes, attribute{Attribute: Attribute{column.OffsetName, pgtype.Int8OID, -1}, number: -1, notNull: true})
			continue
		}
		all = append(all, c.indexesOf(table, taken)...)
	}
	for _, v := range c.state.Catalog.Views {
		all = append(all, &class{oid: v.ID, schema: publicSchema, name: v.Name, kind: viewKind, query: v.Query, comments: v.Comments})
	}
	for _, q := range c.state.Catalog.Sequences {
		all = append(all, &class{oid: q.ID, schema: publicSchema, name: q.Name, kind: sequenceKind, sequence: q, attributes: c.attributesOf(&catalog.Table{Columns: sequenceColumns})})
	}
	for name, e := range c.state.Catalog.Engines {
		if e.Definition.Kind == spec.CrossSection && !c.state.ForDump {
			all = append(all, &class{oid: e.ID, schema: publicSchema, name: name, kind: viewKind})
		}
	}
	slices.SortFunc(all, func(a, b *class) int { return cmp.Compare(a.oid, b.oid) })
	list := classes{all: all, byOID: make(map[uint32]*class, len(all))}
	for _, k := range all {
		list.byOID[k.oid] = k
	}
	return list
}

func (c *Catalog) attributesOf(t *catalog.Table) []attribute {
	attributes := make([]attribute, len(t.Columns))
	for i, of := range t.Columns {
		a := attribute{Attribute: Attribute{of.Name, of.Type.Kind.OID(), of.Type.Typmod()}, number: i + 1}
		switch a.identity = c.state.Catalog.IdentityOf(t, i); {
		case of.Hidden && of.Name != column.OffsetName:
			a.Name, a.dropped = fmt.Sprintf("........pg.dropped.%d........", i+1), true
		case of.Default != nil && a.identity == "":
			a.notNull, a.initial = of.NotNull, DefaultSQL(c.state.Catalog, of, c.state.ForDump)
		default:
			a.notNull = of.NotNull
		}
		attributes[i] = a
	}
	return attributes
}

// DefaultSQL spells the default of a column that has one as PostgreSQL prints it. With
// qualified, a sequence's name has its schema.
func DefaultSQL(objects *catalog.Catalog, of column.Column, qualified bool) string {
	text, oid := of.Default.Literal, of.Type.Kind.OID()
	switch q := objects.SequenceOf(of); {
	case q != nil && qualified:
		return "nextval(" + column.QuoteLiteral("public."+column.QuoteName(q.Name)) + "::regclass)"
	case q != nil:
		return "nextval(" + column.QuoteLiteral(column.QuoteName(q.Name)) + "::regclass)"
	case of.Default.Now:
		return "now()"
	case of.Default.Random:
		return "gen_random_uuid()"
	case oid == pgtype.BoolOID:
		return fmt.Sprint(strings.HasPrefix(text, "t"))
	case typeOf(oid).category == "N" && strings.Trim(text, "0123456789.") == "":
		return text
	}
	return column.QuoteLiteral(text) + "::" + formatType(oid, -1)
}

// ofKind lists the classes of the given kinds.
func (c *Catalog) ofKind(kinds ...string) []*class {
	return slices.DeleteFunc(slices.Clone(c.classes().all), func(k *class) bool { return !slices.Contains(kinds, k.kind) })
}

// attributes returns no columns for a view that no longer works, so that one
// such view does not hide every table from a tool.
func (c *Catalog) attributes(k *class) []attribute {
	if k.attributes != nil || k.kind != viewKind {
		return k.attributes
	}
	return ask(c, func() (attributes []attribute) {
		described, _ := c.state.Describe(k.name)
		for i, a := range described {
			attributes = append(attributes, attribute{Attribute: a, number: i + 1})
		}
		return attributes
	})
}

func (k *class) isBuiltIn() bool { return k.schema == catalogSchema || k.schema == informationSchema }

func (k *class) hasIndex() bool {
	return k.kind == tableKind && k.table != nil && len(k.table.IndexNames()) > 0
}

// methods are shown as the access methods of tables, which is where psql's \d+
// tells a stream from a keyed table.
var methods = []catalog.TableKind{catalog.Stream, catalog.Primary, catalog.Keyed}

func (c *Catalog) pgAM() ([]row, error) {
	rows := []row{{"oid": btreeOID, "amname": "btree", "amtype": "i"}}
	for i, kind := range methods {
		rows = append(rows, row{"oid": firstMethodOID + i, "amname": kind, "amtype": "t"})
	}
	return rows, nil
}

func (c *Catalog) pgClass() ([]row, error) {
	return each(c.classes().all, func(k *class) row {
		r := row{
			"oid": k.oid, "relname": k.name, "relnamespace": k.schema.oid, "relowner": ownerOID, "relkind": k.kind,
			"relpersistence": "p", "relispopulated": true, "relreplident": "n", "reltuples": -1,
			"relchecks": len(k.checks()), "relhasindex": k.hasIndex(), "relhasrules": k.kind == viewKind,
			"relnatts": later(func() (any, error) { return len(visible(c.attributes(k))), nil }),
		}
		switch {
		case k.kind == indexKind:
			r["relam"] = btreeOID
		case k.table != nil && c.state.ForDump:
			r["relreplident"] = "d"
		case k.table != nil:
			r["relam"], r["relreplident"] = firstMethodOID+slices.Index(methods, k.table.Kind), "d"
			r["reloptions"], r["reltuples"] = options(k.table.Retention), c.rowCount(k)
		}
		return r
	})
}

func visible(attributes []attribute) []attribute {
	if n := len(attributes); n > 0 && attributes[n-1].number < 0 {
		return attributes[:n-1]
	}
	return attributes
}

func options(r catalog.Retention) any {
	var list []string
	if r.Age != 0 {
		age := column.Vector{Type: column.Of(column.Interval), Ints: []int64{r.Age.Microseconds()}}
		list = append(list, "retention="+string(age.FormatText(nil, 0, nil)))
	}
	if r.Bytes != 0 {
		list = append(list, fmt.Sprint("retention_bytes=", r.Bytes))
	}
	if list == nil {
		return nil
	}
	return textArray(list)
}

// usage is what a table holds.
type usage struct{ rows, bytes int64 }

func (c *Catalog) rowCount(k *class) later {
	return func() (any, error) {
		all, err := c.usage()
		return all[k.name].rows, err
	}
}

func (c *Catalog) readUsage() (map[string]usage, error) {
	c.asking.Lock()
	defer c.asking.Unlock()
	view, err := c.state.Tables()
	if err != nil {
		return nil, err
	}
	s := view.Schema()
	scanner, err := view.Scan(context.Background(), column.Selection{Columns: []int{s.Index("name"), s.Index("rows"), s.Index("bytes")}})
	if err != nil {
		return nil, err
	}
	defer scanner.Close()
	all := map[string]usage{}
	for {
		b, err := scanner.Next()
		if b == nil || err != nil {
			return all, err
		}
		for i := range b.Len() {
			all[string(b.Columns[0].Bytes(i))] = usage{b.Columns[1].Ints[i], b.Columns[2].Ints[i]}
		}
	}
}

func (c *Catalog) pgAttribute() (rows []row, _ error) {
	for _, k := range c.classes().all {
		for _, a := range c.attributes(k) {
			t := typeOf(a.Type)
			collation := t.collation
			if collation != 0 && k.isBuiltIn() {
				collation = cCollation
			}
			rows = append(rows, row{
				"attrelid": k.oid, "attname": a.Name, "atttypid": a.Type, "attstattarget": -1, "attlen": t.length,
				"attnum": a.number, "attndims": t.isArray(), "attcacheoff": -1, "atttypmod": a.Typmod, "attbyval": t.byValue,
				"attalign": t.align, "attstorage": t.storage, "attnotnull": a.notNull, "atthasdef": a.initial != nil,
				"attislocal": true, "attidentity": a.identity, "attisdropped": a.dropped, "attcollation": collation,
			})
		}
	}
	return rows, nil
}

// pgAttrdef keeps SQL text in adbin, which pg_get_expr hands back.
func (c *Catalog) pgAttrdef() (rows []row, _ error) {
	for _, k := range c.ofKind(tableKind) {
		for _, a := range k.attributes {
			if a.initial != nil {
				rows = append(rows, row{"oid": firstDefaultOID + len(rows), "adrelid": k.oid, "adnum": a.number, "adbin": a.initial})
			}
		}
	}
	return rows, nil
}

func (c *Catalog) pgTables() ([]row, error) {
	return each(c.ofKind(tableKind), func(k *class) row {
		return row{
			"schemaname": k.schema.name, "tablename": k.name, "tableowner": databaseName,
			"hasindexes": k.hasIndex(), "hasrules": false, "hastriggers": false, "rowsecurity": false,
		}
	})
}

// viewSQL is nil for the views that the server makes up by itself.
func (c *Catalog) viewSQL(k *class) later {
	return func() (_ any, err error) {
		text := k.query
		if text == "" {
			return nil, nil
		}
		if c.state.ForDump {
			c.asking.Lock()
			defer c.asking.Unlock()
			text, err = c.state.ViewQuery(c.state.Catalog.Views[k.name])
		}
		return " " + strings.TrimRight(text, "; \t\n") + ";", err
	}
}

func (c *Catalog) pgViews() ([]row, error) {
	return each(c.ofKind(viewKind), func(k *class) row {
		return row{"schemaname": k.schema.name, "viewname": k.name, "viewowner": databaseName, "definition": c.viewSQL(k)}
	})
}

func (c *Catalog) pgStatUserTables() ([]row, error) {
	return each(slices.DeleteFunc(c.ofKind(tableKind), func(k *class) bool { return k.table == nil }), func(k *class) row {
		return row{"relid": k.oid, "schemaname": k.schema.name, "relname": k.name, "n_live_tup": c.rowCount(k), "n_dead_tup": 0}
	})
}
