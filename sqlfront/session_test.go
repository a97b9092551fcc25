package sqlfront

import (
	"cmp"
	"log/slog"
	"slices"
	"testing"
	"time"

	"tocsin/engine"
	"tocsin/engine/txn"
	"tocsin/sqlfront/plan"
	"tocsin/sqlfront/query"
	"tocsin/storage/sqlerr"
)

// sink is a client that takes results and keeps none. It panics on a row if told to.
type sink struct {
	nobody
	panics bool
}

func (*sink) RowDescription([]plan.Field) error { return nil }
func (*sink) CommandComplete(string) error      { return nil }

func (c *sink) DataRow([][]byte) error {
	if c.panics {
		panic("a fault")
	}
	return nil
}

func open(t testing.TB, client Client) *Session {
	db, err := engine.Open(engine.Options{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	queries, err := query.Open(t.TempDir(), 256<<20)
	if err != nil {
		t.Fatal(err)
	}
	s, err := New(db, queries, slog.New(slog.DiscardHandler)).Connect(client, 1, map[string]string{"user": "test"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		s.Close()
		queries.Close()
		if err := db.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

func expect(t testing.TB, s *Session, sql string, want sqlerr.Code) {
	t.Helper()
	if err := s.Query(t.Context(), sql); want == "" && err != nil || want != "" && !sqlerr.Is(err, want) {
		t.Fatalf("%s: got %v, want SQLSTATE %q", sql, err, want)
	}
}

// idleUntil pauses the session until its timer has made done true.
func idleUntil(t *testing.T, s *Session, done func() bool) {
	s.Pause()
	defer s.Resume()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		s.pause.mu.Lock()
		ok := done()
		s.pause.mu.Unlock()
		if ok {
			return
		}
	}
	t.Fatal("nothing expired")
}

func TestIdleCursorsAndSnapshotsExpire(t *testing.T) {
	s := open(t, &sink{})
	s.front.IdleLimit = 20 * time.Millisecond
	expect(t, s, "CREATE TABLE t (a int); INSERT INTO t VALUES (1), (2)", "")

	expect(t, s, "DECLARE c CURSOR WITH HOLD FOR SELECT a FROM t; FETCH c", "")
	idleUntil(t, s, func() bool { return len(s.portals) == 0 })
	expect(t, s, "FETCH c", sqlerr.InvalidCursorName)

	expect(t, s, "BEGIN ISOLATION LEVEL REPEATABLE READ; SAVEPOINT p; SELECT a FROM t", "")
	idleUntil(t, s, func() bool { return s.txn.doomed != nil })
	expect(t, s, "SELECT a FROM t", sqlerr.SnapshotTooOld)
	expect(t, s, "ROLLBACK TO p", sqlerr.SnapshotTooOld)
	expect(t, s, "ROLLBACK; SELECT a FROM t", "")
}

// kept is a Receiver that keeps what it is sent, a line for each message.
type kept []string

func (k *kept) add(line string) error {
	*k = append(*k, line)
	return nil
}

func (k *kept) RowDescription(fields []plan.Field) error { return k.add(fields[0].Name) }
func (k *kept) DataRow(cells [][]byte) error             { return k.add(string(cells[0])) }
func (k *kept) CommandComplete(tag string) error         { return k.add(tag) }
func (*kept) Notice(sqlerr.Notice)                       {}

func TestLocalSessionsKeepToTheirRoles(t *testing.T) {
	admin, ctx := open(t, &sink{}), t.Context()
	expect(t, admin, "CREATE TABLE t (a int); CREATE USER r; CREATE USER w IN ROLE writer", "")
	table := admin.DB().Catalog().Tables["t"]
	var got kept
	for _, c := range []struct {
		user string
		then error
		want sqlerr.Code
	}{{"r", nil, sqlerr.InsufficientPrivilege}, {"w", errNoConnection(), sqlerr.FeatureNotSupported}, {"w", nil, ""}} {
		s, err := admin.front.Open(c.user, nil, &got)
		if err != nil {
			t.Fatal(err)
		}
		err = s.Write(ctx, func(tx *txn.Txn) error {
			rows := tx.NewBatch(table)
			rows.Columns[0].AppendInt(7)
			return cmp.Or(tx.Insert(ctx, table, rows), c.then)
		})
		if (err == nil) != (c.want == "") || err != nil && !sqlerr.Is(err, c.want) {
			t.Errorf("%s: got %v, want SQLSTATE %q", c.user, err, c.want)
		}
		if err := s.Run(ctx, "DROP TABLE t", nil); !sqlerr.Is(err, sqlerr.InsufficientPrivilege) {
			t.Errorf("%s dropped a table: %v", c.user, err)
		}
		if err := s.Run(ctx, "SELECT a + $1 AS b FROM t", [][]byte{[]byte("1")}); err != nil {
			t.Error(err)
		}
		s.Close()
	}
	if want := (kept{"b", "SELECT 0", "b", "SELECT 0", "b", "8", "SELECT 1"}); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPanicEndsOnlyItsStatement(t *testing.T) {
	client := &sink{panics: true}
	s := open(t, client)
	expect(t, s, "BEGIN; SELECT 1", sqlerr.InternalError)
	if status := s.Ready(); status != Failed {
		t.Errorf("status %c", status)
	}
	client.panics = false
	expect(t, s, "ROLLBACK; SELECT 1", "")
}

func BenchmarkPreparedInsert(b *testing.B) {
	s, ctx := open(b, &sink{}), b.Context()
	expect(b, s, "CREATE TABLE t (a int, ts timestamp(0), x real); BEGIN", "")
	if err := s.Parse(ctx, "i", "INSERT INTO t VALUES ($1, $2, $3)", nil); err != nil {
		b.Fatal(err)
	}
	values := [][]byte{[]byte("1"), []byte("2024-01-01 00:00:00"), []byte("21.5")}
	b.ReportAllocs()
	for b.Loop() {
		err := s.Bind(ctx, "", "i", nil, values, nil)
		if err == nil {
			_, err = s.Execute(ctx, "", 0)
		}
		if err != nil {
			b.Fatal(err)
		}
		s.Ready()
	}
}
