package faults

import (
	"context"
	"debug/buildinfo"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"tocsin/tests/need"
	"tocsin/tests/server"
)

// A cgroup takes privileges, so the server is given the limits that it would
// choose in one of this size, and its peak is read afterwards.
const memoryCap = 2048 * mebibyte

var capped = server.Options{
	Flags: []string{"--query-memory", "512MB", "--engine-memory", "512MB"},
	Env:   []string{"GOMEMLIMIT=1228MiB"},
}

func peakMemory(t *testing.T, s *server.Server) int64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Pid()))
	match := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)
	if match == nil {
		t.Fatalf("cannot read the server's peak memory: %v", err)
	}
	kilobytes, _ := strconv.ParseInt(string(match[1]), 10, 64)
	return kilobytes << 10
}

// socket returns a bare connection to the server, before or after login.
func socket(t *testing.T, s *server.Server, loggedIn bool) (c net.Conn) {
	if loggedIn {
		c = s.Connect(t).PgConn().Conn()
	} else {
		var err error
		c, err = net.Dial("tcp", s.Addr)
		must(t, err)
	}
	t.Cleanup(func() { c.Close() })
	must(t, c.SetDeadline(time.Now().Add(server.Patience)))
	return c
}

// answerTo sends bytes and returns the error that comes back.
func answerTo(t *testing.T, c net.Conn, sent []byte) error {
	_, err := c.Write(sent)
	must(t, err)
	message, err := pgproto3.NewFrontend(c, c).Receive()
	if e, ok := message.(*pgproto3.ErrorResponse); ok {
		return pgconn.ErrorResponseToPgError(e)
	}
	return errors.Join(fmt.Errorf("the answer was %T", message), err)
}

func counted(n int) io.Reader {
	return &lines{count: n, line: func(b []byte, n int) []byte { return strconv.AppendInt(b, int64(n), 10) }}
}

// servedOrRefused checks that a query gives the one right row, or meets a limit.
func servedOrRefused(t *testing.T, conn *server.Conn, sql, want string) {
	t.Helper()
	if rows, err := conn.Try(sql); err != nil {
		if e, ok := errors.AsType[*pgconn.PgError](err); !ok || e.Code[:2] != "53" && e.Code[:2] != "54" {
			t.Errorf("%.80s: %.500v", sql, err)
		}
	} else if len(rows) != 1 || rows[0] != want {
		t.Errorf("%.80s gave %.200q, want %q", sql, rows, want)
	}
}

func TestAbuseWithinTwoGiB(t *testing.T) {
	if _, err := os.Stat("/proc/self/status"); err != nil {
		t.Skip("reading a process's peak memory needs Linux")
	}
	options := capped
	if !need.Long() { // the default takes a while to reach
		options.Flags = slices.Concat(options.Flags, []string{"--max-transaction", "192MB"})
	}
	s := server.Start(t, options)
	b := startBystander(t, s)
	conn := s.Connect(t)
	conn.Exec("CREATE TABLE large (n bigint); CREATE TABLE scratch " + noiseColumns)
	must(t, copyIn(conn.Client, "large", counted(3_000_000)))
	for _, abuse := range []struct {
		name string
		run  func(*testing.T, *server.Server)
	}{
		{"a message that claims 2 GB", hugeMessages},
		{"garbage", garbage},
		{"deep and long expressions", longExpressions},
		{"huge values", hugeValues},
		{"an alert on each of 20M rows", alertStorm},
		{"a cross join", crossJoin},
		{"2,000 connections", manyConnections},
		{"clients that never read", deafClients},
		{"clients that drop", droppedClients},
		{"a COPY that never ends", endlessCopies},
	} {
		t.Run(abuse.name, func(t *testing.T) {
			abuse.run(t, s)
			b.goesOn(t)
			peak := peakMemory(t, s)
			if t.Logf("the peak so far is %d MiB", peak/mebibyte); peak > memoryCap && !raceDetector() {
				t.Error("that is over the cap")
			}
		})
	}
	b.stop()
	conn.Expect("SELECT count(*) FROM scratch", "0")
	b.check(conn, b.written.Load())
}

func hugeMessages(t *testing.T, s *server.Server) {
	claim := binary.BigEndian.AppendUint32(nil, 2_000_000_000)
	refusal(t, answerTo(t, socket(t, s, false), append(claim, 0, 3, 0, 0)), "08P01")
	for _, kind := range []byte("QPBd") {
		refusal(t, answerTo(t, socket(t, s, true), append([]byte{kind}, claim...)), "54")
	}
}

func garbage(t *testing.T, s *server.Server) {
	for n := range 100 {
		c := socket(t, s, n%2 == 0)
		_, _ = c.Write(noiseOf(n))
		_ = c.(*net.TCPConn).CloseWrite()
		if _, err := io.Copy(io.Discard, c); err != nil && !errors.Is(err, syscall.ECONNRESET) {
			t.Fatalf("the server did not hang up on %x: %v", noiseOf(n), err)
		}
	}
}

func longExpressions(t *testing.T, s *server.Server) {
	const n = 100_000
	conn := s.Connect(t)
	for _, text := range []string{
		strings.Repeat("(", n) + "n" + strings.Repeat(")", n),
		"n" + strings.Repeat("+0", n),
		"n" + strings.Repeat("::int8", n),
		strings.Repeat("- ", n) + "n",
		strings.Repeat("abs(", n) + "n" + strings.Repeat(")", n),
	} {
		servedOrRefused(t, conn, "SELECT "+text+" FROM large WHERE _offset = 7", "7")
		servedOrRefused(t, conn, "SELECT count(*) FROM tocsin.backtest($$CREATE ANOMALY ENGINE e ON large INTO o TIME n METRICS ("+text+" = 1)$$, '0', '9')", "1")
		refusal(t, conn.Refused("CREATE ANOMALY ENGINE e ON large INTO o TIME n METRICS ("+text+" > 0)"), "54")
		refusal(t, conn.Refused("INSERT INTO scratch VALUES ("+strings.ReplaceAll(text, "n", "1")+")"), "")
	}
	unions := strings.Repeat(" UNION SELECT 1", n)
	servedOrRefused(t, conn, "SELECT 1"+unions, "1")
	servedOrRefused(t, conn, "SELECT 1"+unions[:len(unions)/2], "1")
	refusal(t, conn.Refused("CREATE ANOMALY ENGINE e ON large INTO o TIME n METRICS (n > 0"+unions+")"), "54")
}

func hugeValues(t *testing.T, s *server.Server) {
	conn := s.Connect(t)
	refusal(t, conn.Refused("SELECT repeat('x', 2000000000)"), "54")
	for sql, want := range map[string]string{
		"SELECT length(lpad('x', 2000000000))":                                                "2000000000",
		"SELECT length(replace(repeat('x', 50000), 'x', repeat('y', 40000)))":                 "2000000000",
		"SELECT count(DISTINCT repeat(n::text, 1000000)) FROM large WHERE _offset < 2000":     "2000",
		"SELECT length(string_agg(repeat('x', 1000) || left(n::text, 0), '')) > 0 FROM large": "t",
	} {
		servedOrRefused(t, conn, sql, want)
	}
}

func alertStorm(t *testing.T, s *server.Server) {
	const rows = 20_000_000
	conn := s.Connect(t)
	conn.Exec("CREATE TABLE storm (n bigint); CREATE ANOMALY ENGINE always ON storm INTO flood TIME n METRICS (n >= 0)")
	if got := conn.Copy("COPY storm FROM STDIN", counted(rows)); got != rows {
		t.Errorf("%d rows were copied", got)
	}
	conn.Expect("SELECT count(*), bool_and(n = _offset) FROM flood", fmt.Sprint(rows, "|t"))
	conn.Exec("DROP TABLE storm, flood CASCADE")
}

// Its nine trillion rows can be read in part, and work on all of them can be stopped.
func crossJoin(t *testing.T, s *server.Server) {
	conn := s.Connect(t)
	conn.Exec("BEGIN; DECLARE c CURSOR FOR SELECT * FROM large a, large b")
	if rows := conn.Rows("FETCH 1000 FROM c"); len(rows) != 1000 {
		t.Errorf("got %d rows", len(rows))
	}
	conn.Exec("COMMIT; SET statement_timeout = '3s'")
	for _, sql := range []string{
		"SELECT * FROM large a, large b ORDER BY a.n + b.n",
		"SELECT a.n, b.n, count(*) FROM large a, large b GROUP BY 1, 2",
	} {
		if e := conn.Refused(sql); e.Code != "57014" {
			refusal(t, e, "53")
		}
	}
}

func manyConnections(t *testing.T, s *server.Server) {
	defer awaitAdmission(t, s)
	admitted := 0
	for range 2000 {
		c, err := server.Dial(t.Context(), s.URL())
		if err != nil {
			refusal(t, err, "53300", "--max-connections")
			continue
		}
		defer c.Close(context.Background())
		must(t, execute(c, "SELECT n FROM large WHERE _offset = 0"))
		admitted++
	}
	// The test has some connections of its own, and earlier ones may still be closing.
	if admitted > 998 || admitted < 950 {
		t.Errorf("%d were admitted", admitted)
	}
}

// awaitAdmission waits until the server has room for another client.
func awaitAdmission(t *testing.T, s *server.Server) {
	eventually(t, func() error {
		c, err := server.Dial(t.Context(), s.URL())
		if err == nil {
			err = c.Close(t.Context())
		}
		return err
	})
}

func deafClients(t *testing.T, s *server.Server) {
	conn := s.Connect(t)
	for _, sql := range []string{
		"SELECT * FROM large a, large b", "COPY (SELECT * FROM large a, large b) TO STDOUT", "COPY (SUBSCRIBE large FROM 0) TO STDOUT", "LISTEN large",
	} {
		c := socket(t, s, true)
		query, _ := (&pgproto3.Query{String: sql}).Encode(nil)
		_, err := c.Write(query)
		must(t, err)
		_, err = c.Read(make([]byte, 1))
		must(t, err)
	}
	must(t, copyIn(conn.Client, "large", counted(1_000_000)))
	time.Sleep(2 * time.Second) // for whatever might queue up
	conn.Expect("SELECT count(*) FROM large", "4000000")
}

func droppedClients(t *testing.T, s *server.Server) {
	for range 3 {
		conn := s.Connect(t)
		conn.Exec("BEGIN; INSERT INTO scratch VALUES (1, '')")
		must(t, copyIn(conn.Client, "scratch", noise(0, 4*noiseStep)))
		conn.PgConn().Conn().Close()

		conn = s.Connect(t)
		c := conn.PgConn().Conn()
		if copyIn(conn.Client, "scratch", &lines{count: -1, line: func(b []byte, n int) []byte {
			if n == 200_000 {
				c.Close()
			}
			return fmt.Appendf(b, "%d,abc", n)
		}}) == nil {
			t.Error("half a COPY succeeded")
		}
	}
}

// Five GiB are past any limit here, so the server never sees the end.
func endlessCopies(t *testing.T, s *server.Server) {
	conn := s.Connect(t)
	conn.Exec("CREATE TABLE notes (n int, note text); CREATE TABLE keyed (n int PRIMARY KEY, note text)")
	for table, width := range map[string]int{"notes": 100_000, "keyed": 100} {
		note := strings.Repeat("x", width)
		_, err := conn.PgConn().CopyFrom(t.Context(), &lines{count: 5 << 30 / width, line: func(b []byte, n int) []byte {
			return append(append(strconv.AppendInt(b, int64(n), 10), ','), note...)
		}}, "COPY "+table+" FROM STDIN CSV")
		refusal(t, err, "54", "transaction")
		conn.Expect("SELECT count(*) FROM "+table, "0")
	}
	refusal(t, copyIn(conn.Client, "notes", endlessLine{}), "54")
}

type endlessLine struct{}

func (endlessLine) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = '1'
	}
	return len(p), nil
}

// raceDetector reports whether the server was built with it, which multiplies its memory.
func raceDetector() bool {
	path, _ := server.Binary()
	info, err := buildinfo.ReadFile(path)
	return err == nil && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
