package powercut

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tocsin/engine"
	"tocsin/engine/clock"
	"tocsin/sqlfront"
	"tocsin/sqlfront/plan"
	"tocsin/sqlfront/query"
	"tocsin/storage/sqlerr"
)

// schema is a model of a stream that loses rows to DELETE, and of a table whose definition changes.
type schema struct {
	// rows are the stream's, as offset:value. Its engine alerts on a value below the last, deleted or not.
	rows       []string
	next, last int
	alerts     []int

	values                          []int
	table, column                   string
	unique, check, key, extra, said bool
}

func (m schema) String() string {
	var constraints, columns []string
	for name, on := range map[string]bool{"checked": m.check, "keyed": m.key, "single": m.unique} {
		if on {
			constraints = append(constraints, name)
		}
	}
	slices.Sort(constraints)
	if columns = []string{"id", m.column}; m.extra {
		columns = append(columns, "extra")
	}
	return fmt.Sprint(m.rows, m.alerts, []int{len(m.rows)}, []string{m.table}, columns, constraints, []bool{m.said}, slices.Sorted(slices.Values(m.values)))
}

// step returns a statement and what it leaves, or the SQLSTATE that refuses it.
func (m schema) step(random *rand.Rand) (sql string, after schema, refusal sqlerr.Code) {
	after, v := m, random.IntN(12)
	alter := "ALTER TABLE " + m.table + " "
	toggle := func(on *bool, name, constraint string) string {
		if *on = !*on; *on {
			return alter + "ADD CONSTRAINT " + name + " " + constraint
		}
		return alter + "DROP CONSTRAINT " + name
	}
	switch random.IntN(16) {
	case 0, 1, 2, 3:
		sql = fmt.Sprintf("INSERT INTO s VALUES (%d, %d)", m.next, v)
		after.rows, after.next, after.last = append(slices.Clip(m.rows), fmt.Sprint(m.next, ":", v)), m.next+1, v
		if m.next > 0 && v < m.last {
			after.alerts = append(slices.Clip(m.alerts), m.next)
		}
	case 4, 5:
		sql = fmt.Sprintf("DELETE FROM s WHERE v = %d", m.last)
		after.rows = slices.DeleteFunc(slices.Clone(m.rows), func(row string) bool { return strings.HasSuffix(row, fmt.Sprint(":", m.last)) })
	case 6, 7:
		sql, after.values = fmt.Sprintf("INSERT INTO %s (%s) VALUES (%d) RETURNING id", m.table, m.column, v), append(slices.Clip(m.values), v)
	case 8:
		sql = fmt.Sprintf("DELETE FROM %s WHERE %s %% 3 = %d", m.table, m.column, v%3)
		after.values = slices.DeleteFunc(slices.Clone(m.values), func(x int) bool { return x%3 == v%3 })
	case 9:
		sql = toggle(&after.unique, "single", "UNIQUE ("+m.column+")")
	case 10:
		sql = toggle(&after.check, "checked", "CHECK ("+m.column+" > 0)")
	case 11:
		sql = toggle(&after.key, "keyed", "PRIMARY KEY (id)")
	case 12:
		after.column = map[string]string{"a": "b", "b": "a"}[m.column]
		sql = alter + "RENAME " + m.column + " TO " + after.column
	case 13:
		after.table = map[string]string{"t": "u", "u": "t"}[m.table]
		sql = alter + "RENAME TO " + after.table
	case 14:
		after.extra = !m.extra
		sql = alter + map[bool]string{false: "ADD extra int DEFAULT 7", true: "DROP extra"}[m.extra]
	default:
		after.said = !m.said
		sql = "COMMENT ON TABLE " + m.table + " IS " + map[bool]string{false: "'said'", true: "NULL"}[m.said]
	}
	switch {
	case after.check && slices.Contains(after.values, 0):
		return sql, m, sqlerr.CheckViolation
	case after.unique && len(slices.Compact(slices.Sorted(slices.Values(after.values)))) < len(after.values):
		return sql, m, sqlerr.UniqueViolation
	}
	return sql, after, ""
}

// firstColumn is a sqlfront.Receiver.
type firstColumn []string

func (*firstColumn) RowDescription([]plan.Field) error { return nil }
func (*firstColumn) CommandComplete(string) error      { return nil }
func (*firstColumn) Notice(sqlerr.Notice)              {}

func (c *firstColumn) DataRow(cells [][]byte) error {
	*c = append(*c, string(cells[0]))
	return nil
}

// schemaLife is what lasts from one power cut to the next.
type schemaLife struct {
	queries *query.Engine
	clock   *clock.Manual
	random  *rand.Rand
	// known is what has been acknowledged, and pending what a cut statement may have left.
	known, pending schema
	lastID         int
}

func (l *schemaLife) live(ctx context.Context, d *disk) error {
	db, err := engine.Open(engine.Options{Dir: "data", FS: d.fs(), Clock: l.clock})
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	var rows firstColumn
	session, err := sqlfront.New(db, l.queries, slog.New(slog.DiscardHandler)).Open("admin", nil, &rows)
	if err != nil {
		return err
	}
	defer session.Close()
	run := func(sql string) []string {
		rows = nil
		err = cmp.Or(err, session.Run(ctx, sql, nil))
		return rows
	}
	if db.Catalog().Version == 0 {
		run("CREATE TABLE s (n int, v int)")
		run("CREATE ANOMALY ENGINE e ON s INTO alerts TIME n METRICS (v < prev(v))")
		run("CREATE TABLE t (id serial, a int)")
		return err
	}

	table := run("SELECT name FROM tocsin.tables WHERE name IN ('t', 'u')")
	oid := "'" + strings.Join(table, "") + "'::regclass"
	columns := run("SELECT attname FROM pg_attribute WHERE attnum > 0 AND NOT attisdropped AND attrelid = " + oid + " ORDER BY attnum")
	if err != nil {
		return err
	}
	found := fmt.Sprint(run("SELECT _offset || ':' || v FROM s ORDER BY _offset"), run("SELECT n FROM alerts ORDER BY _offset"),
		run("SELECT rows FROM tocsin.tables WHERE name = 's'"), table, columns,
		run("SELECT conname FROM pg_constraint ORDER BY 1"), run("SELECT (obj_description("+oid+") IS NOT NULL)::text"),
		run("SELECT "+columns[1]+" FROM "+table[0]+" ORDER BY 1"))
	switch {
	case err != nil:
		return err
	case found == l.pending.String():
		l.known = l.pending
	case found != l.known.String():
		return fmt.Errorf("found %s\nwant %s\n  or %s", found, l.known, l.pending)
	}

	d.started()
	for l.pending = l.known; !d.struck(); l.known = l.pending {
		if l.random.IntN(6) == 0 {
			if err := db.Tick(ctx); err != nil || d.struck() {
				return err
			}
		}
		var sql string
		var refusal sqlerr.Code
		sql, l.pending, refusal = l.known.step(l.random)
		ids := run(sql)
		switch {
		case d.struck():
			return nil // what was answered after the cut was never on the disk
		case refusal != "" && sqlerr.Is(err, refusal):
			err = nil
		case refusal != "" || err != nil:
			return fmt.Errorf("%s: want SQLSTATE %q, got %w", sql, refusal, err)
		case ids != nil:
			id, _ := strconv.Atoi(ids[0])
			if id <= l.lastID {
				return fmt.Errorf("the sequence gave %d after %d", id, l.lastID)
			}
			l.lastID = id
		}
	}
	return nil
}

func TestPowerCutsLeaveDeletesAndSchemaChangesWhole(t *testing.T) {
	queries, err := query.Open(t.TempDir(), 256<<20)
	if err != nil {
		t.Fatal(err)
	}
	defer queries.Close()
	const cuts = 12
	for seed := *firstSeed; seed < *firstSeed+cmp.Or(*seeds, 10); seed++ {
		start := schema{table: "t", column: "a"}
		l := &schemaLife{queries: queries, clock: clock.NewManual(time.Unix(1e9, 0)), random: rand.New(rand.NewPCG(uint64(seed), 0)), known: start, pending: start}
		mem := vfs.NewCrashableMem()
		for life := range cuts + 1 {
			d := &disk{mem: mem, fault: powerCut, random: rand.New(rand.NewPCG(uint64(seed), uint64(life))), strike: func() {}}
			d.countdown, d.sparesStart = 1+l.random.IntN(60), true
			if err := l.live(t.Context(), d); err != nil {
				t.Fatalf("seed %d, life %d: %v", seed, life, err)
			}
			mem = d.remains()
		}
	}
}
