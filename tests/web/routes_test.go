package web

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/snappy"

	"tocsin/tests/prompb"
	"tocsin/tests/server"
)

func TestRows(t *testing.T) {
	s := start(t, server.Options{})
	s.Exec(`CREATE TABLE m (id int, ts timestamptz, v real DEFAULT 9); CREATE TABLE "a/b" (k int PRIMARY KEY);
		CREATE ANOMALY ENGINE e ON m INTO alerts TIME ts KEY (id) METRICS (v > 8)`)
	const route = "POST /v1/tables/m"
	s.expect(204, "", route+"?epoch=s", `{"id": 1, "ts": 60}`, contentType, asJSON+"; charset=utf-8")
	s.Expect("SELECT id FROM alerts", "1")
	s.expect(204, "", route+"?time_zone=%2B02:00", gzipped(t, "{\"id\": 2, \"ts\": \"1970-01-01 03:00\", \"v\": 1}\n\n"), contentType, "application/x-ndjson", "Content-Encoding", "gzip")
	s.expect(204, "", route, "v,id,ts\r\n,3,1970-01-02\r\n", contentType, "text/csv")

	s.expect(400, `"code":"22P02","message":"line 2: column \"id\"`, route+"?epoch=s", "{\"id\": 4, \"ts\": 1}\n{\"id\": \"x\", \"ts\": 1}", contentType, "application/jsonl")
	s.expect(400, "line 3", route, "id,ts\n4,1970-01-01\n5\n", contentType, "text/csv")
	s.expect(400, "element 2", route+"?epoch=s", `[{"id": 4, "ts": 1}, {"id": 5}]`, contentType, asJSON)
	s.expect(400, "line 3", route, "{\n\"id\": 4,\n\"ts\" 1}", contentType, asJSON)
	s.expect(400, "unit of epoch", route+"?epoch=days", "{}", contentType, asJSON)
	s.expect(415, "text/csv", route, "{}", contentType, "text/plain")
	s.expect(404, "42P01", "POST /v1/tables/n", "{}", contentType, asJSON)
	s.expect(405, "Use POST", "GET /v1/tables/m", "")
	s.expect(404, "no route", "GET /metrics", "")
	s.Expect("SELECT * FROM m", "1|1970-01-01 00:01:00+00|9", "2|1970-01-01 01:00:00+00|1", "3|1970-01-02 00:00:00+00|NULL")

	s.expect(204, "", "POST /v1/tables/a%2Fb", `{"k": 1}`, contentType, asJSON)
	s.expect(400, "23505", "POST /v1/tables/a%2Fb", `[{"k": 2}, {"k": 1}]`, contentType, asJSON)
	s.Expect(`SELECT k FROM "a/b"`, "1")
}

func TestSource(t *testing.T) {
	s := start(t, server.Options{})
	s.Exec("CREATE TABLE m (v int); CREATE SOURCE hook INTO m FROM HTTP COLUMNS (v = '$.a.b')")
	for range 2 {
		s.expect(204, "", "POST /v1/sources/hook", `{"a": {"b": 1}}`, "Idempotency-Key", "1")
	}
	s.expect(400, "22P02", "POST /v1/sources/hook", `{"a": {"b": "x"}}`)
	s.expect(404, "42704", "POST /v1/sources/other", "{}")
	s.Expect("SELECT v FROM m", "1")
	s.Expect("SELECT source FROM tocsin.rejected", "hook")
	s.Expect("SELECT messages, rejected FROM tocsin.jobs", "2|1")
}

func TestBadLinesAndSeriesCostOnlyThemselves(t *testing.T) {
	s := start(t, server.Options{})
	s.Exec("CREATE TABLE once (ts timestamptz, id text PRIMARY KEY, v float8)")
	s.expect(400, `{"error":"partial write: unable to parse line 2, 'm v=': field \"v\": it has no value dropped=2`, "POST /write", "m v=1\nm v=\nm v=t\nm v=4")
	s.expect(400, `"code":"invalid"`, "POST /api/v2/write", "once,id=a v=1\nonce,id=a v=2\nm v=5\nonce,id=b v=3")
	s.expect(400, "not a precision", "POST /write?precision=d", "m v=6")
	s.Expect("SELECT v FROM m", "1", "4", "5")
	s.Expect("SELECT id, v FROM once ORDER BY id", "a|1", "b|3")
	s.Expect("SELECT payload FROM tocsin.rejected WHERE source = 'line protocol'", "m v=", "m v=t", "once,id=a v=2")

	const route = "POST /api/v1/write"
	good := prompb.Series(prompb.Labels("__name__", "up", "job", "a"), prompb.Sample(1000, 1))
	s.expect(400, "__name__", route, snapped(slices.Concat(prompb.Series(prompb.Labels("a", "b"), prompb.Sample(1, 1)), good)))
	s.expect(400, "not a WriteRequest", route, snapped(append(good, 0x0a)))
	s.expect(415, "1.0", route, snapped(good), contentType, "application/x-protobuf;proto=io.prometheus.write.v2.Request")
	s.expect(204, "", route, snapped(nil))
	s.Exec("ALTER TABLE prometheus ADD COLUMN site text DEFAULT 'north'")
	s.expect(204, "", route, gzipped(t, string(good)), "Content-Encoding", "gzip")
	s.Expect(`SELECT count(*) FROM prometheus WHERE (ts, name, labels, value, site) = ('1970-01-01 00:00:01', 'up', '{"job":"a"}', 1, 'north')`, "2")
	s.Exec("DROP TABLE prometheus; CREATE TABLE prometheus (ts timestamptz)")
	s.expect(503, `no column \"name\"`, route, snapped(good))
}

func snapped(message []byte) string { return string(snappy.Encode(nil, message)) }

func statement(sql string, params ...any) string {
	text, _ := json.Marshal(map[string]any{"sql": sql, "params": params})
	return string(text)
}

func TestSQL(t *testing.T) {
	s := start(t, server.Options{})
	const route = "POST /v1/sql"
	s.expect(200, `{"columns":[],"rows":[],"tag":"CREATE TABLE","notices":[]}`, route, statement("CREATE TABLE t (n bigint, s text, j jsonb, b bool)"))
	s.expect(200, `"notices":[{"severity":"NOTICE","message":"relation \"t\" already exists, skipping"}]`, route, statement("CREATE TABLE IF NOT EXISTS t (n int)"))
	s.expect(200, `"tag":"INSERT 0 2"`, route, statement("INSERT INTO t VALUES ($1, $2, $3, $4), ($5, $6, NULL, NULL)", 1<<62+1, "'); --\"\n", map[string]int{"a": 1}, true, nil, ""))
	s.expect(200, `{"name":"b","type":"boolean"}],"rows":[[4611686018427387905,"'); --\"\n",{"a": 1},true],[null,"",null,null]],"tag":"SELECT 2"`, route, statement("SELECT * FROM t"))
	s.expect(200, `[["NaN",1e+100,-1.50,"2024-01-02T03:04:05","infinity","2024-01-02","{1,2}"]]`, route,
		statement("SELECT 'NaN'::float8, 1e100::float8, -1.50, '2024-01-02 03:04:05'::timestamp, 'infinity'::timestamptz, date '2024-01-02', ARRAY[1, 2]"))

	s.expect(400, `"code":"42703"`, route, statement("SELECT m FROM t"))
	s.expect(400, "42P02", route, statement("SELECT $1"))
	s.expect(400, "42601", route, statement("SELECT 1; SELECT 2"))
	s.expect(400, "0A000", route, statement("COPY t FROM STDIN"))
	for _, body := range []string{"SELECT 1", `{"query": "SELECT 1"}`, `{"sql": "SELECT 1"} {}`, `{"sql": "SELECT 1", "params": 1}`} {
		s.expect(400, "not a statement", route, body)
	}

	var long struct {
		Rows  [][]int
		Tag   string
		Error struct{ Code string }
	}
	must(t, json.Unmarshal([]byte(s.expect(200, "", route, statement("SELECT 1 / (n - 400000) FROM generate_series(1, 400000) n")).Body), &long))
	if len(long.Rows) == 0 || long.Tag != "" || long.Error.Code != "22012" {
		t.Errorf("a late failure gave %d rows, the tag %q and the error %q", len(long.Rows), long.Tag, long.Error.Code)
	}
}

// follow returns what reads a stream's next event, with | between its lines.
func (s *site) follow(path string, header ...string) func() string {
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, s.url()+path, nil)
	must(s.t, err)
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := (&http.Client{Timeout: server.Patience}).Do(request)
	must(s.t, err)
	s.t.Cleanup(func() { response.Body.Close() })
	scanner := bufio.NewScanner(response.Body)
	return func() string {
		var lines []string
		for scanner.Scan() && (scanner.Text() != "" || lines == nil) {
			if line := scanner.Text(); line != "" && line != ":" {
				lines = append(lines, line)
			}
		}
		return strings.Join(lines, "|")
	}
}

func expectEvents(t *testing.T, next func() string, starts ...string) {
	t.Helper()
	for _, want := range starts {
		if got := next(); !strings.HasPrefix(got, want) {
			t.Errorf("got the event %q, want %q", got, want)
		}
	}
}

func TestEvents(t *testing.T) {
	s := start(t, server.Options{})
	s.Exec(`CREATE TABLE m (s text); INSERT INTO m VALUES ('a'), (E'b\n\nid: 9')`)
	event := func(offset int, rest string) string {
		return fmt.Sprintf(`id: %d|data: {"_offset":%[1]d,"s":%s}`, offset, rest)
	}
	all, live := s.follow("/v1/streams/m?from=0"), s.follow("/v1/streams/m", "Authorization", "Bearer "+s.token("reader"))
	expectEvents(t, all, "id: -1", event(0, `"a"`), event(1, `"b\n\nid: 9"`))
	expectEvents(t, s.follow("/v1/streams/m?from=0", "Last-Event-ID", "0"), "id: 0", event(1, `"b\n\nid: 9"`))
	s.Exec("ALTER TABLE m ADD COLUMN n int; INSERT INTO m VALUES (NULL, 5)")
	expectEvents(t, live, "id: 1", event(2, `null,"n":5`))
	s.Exec("DROP TOKEN reader; INSERT INTO m VALUES ('secret')")
	expectEvents(t, live, `event: error|data: {"code":"28P01"`)
	expectEvents(t, all, "id: 2", "id: 3")

	s.Exec("TRUNCATE m")
	s.expect(410, "oldest left is 4", "GET /v1/streams/m?from=1", "")
	s.expect(400, "not an offset", "GET /v1/streams/m?from=-1", "")
	s.expect(404, "42P01", "GET /v1/streams/n", "")
	must(t, s.Stop())
	expectEvents(t, all, `event: error|data: {"code":"57P01"`)
}
