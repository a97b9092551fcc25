package sqlfront

import (
	"log/slog"
	"testing"
	"time"

	"tocsin/engine"
	"tocsin/sqlfront/query"
	"tocsin/storage/sqlerr"
)

// sink is a client that takes results and keeps none. It panics on a row if told to.
type sink struct {
	nobody
	panics bool
}

func (*sink) RowDescription([]Field) error { return nil }
func (*sink) CommandComplete(string) error { return nil }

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
