package web

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"

	"tocsin/tests/server"
)

func gzipped(t *testing.T, text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := io.WriteString(w, text)
	must(t, err)
	must(t, w.Close())
	return packed.String()
}

// open starts a request that the test goes on with.
func (s *site) open(start string) net.Conn {
	conn, err := net.Dial("tcp", s.WebAddr())
	must(s.t, err)
	s.t.Cleanup(func() { conn.Close() })
	must(s.t, conn.SetDeadline(time.Now().Add(server.Patience)))
	_, err = io.WriteString(conn, start)
	must(s.t, err)
	return conn
}

func expectStatus(t *testing.T, conn net.Conn, want int) {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(t, err)
	defer response.Body.Close()
	if response.StatusCode != want {
		t.Errorf("got %s, want %d", response.Status, want)
	}
}

func lines(n int, format, separator string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(parts, separator)
}

func TestBodiesThatAreTooLargeOrTooDeep(t *testing.T) {
	s := start(t, server.Options{Flags: []string{"--max-message=4MB"}})
	s.Exec("CREATE TABLE m (v jsonb); CREATE SOURCE hook INTO m FROM HTTP")
	before, err := s.Resident()
	must(t, err)
	gzipBomb := strings.Repeat(gzipped(t, strings.Repeat(" ", 8<<20)), 16)
	snappyBomb := string(binary.AppendUvarint(nil, 1<<31-1))
	for _, route := range guarded[:6] {
		s.expect(413, "--max-message", route, gzipBomb, contentType, asJSON, "Content-Encoding", "gzip")
		s.expect(413, "--max-message", route, snappyBomb, contentType, asJSON, "Content-Encoding", "snappy")
		s.expect(415, "gzip", route, "x", contentType, asJSON, "Content-Encoding", "zstd")
		expectStatus(t, s.open(route+" HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 9999999999\r\n\r\n"), 413)
	}
	deep := strings.Repeat("[", 500_000)
	s.expect(400, "deep", "POST /v1/tables/m", `{"v": `+deep, contentType, asJSON)
	s.expect(400, "deep", "POST /v1/sources/hook", `{"v": `+deep)
	s.expect(400, "depth", "POST /v1/sql", `{"params": `+deep)
	s.expect(400, "not a WriteRequest", "POST /api/v1/write", snapped(bytes.Repeat([]byte{0x13}, 1<<20))) // groups in groups
	s.expect(400, "none was stored", "POST /write", "good v=1\n"+strings.Repeat("x\n", 200_000))
	s.expect(400, "65535 params", "POST /v1/sql", `{"sql": "SELECT 1", "params": [`+strings.Repeat("1,", 100_000)+"1]}")
	after, err := s.Resident()
	must(t, err)
	if after-before > 300<<20 {
		t.Errorf("the server has grown by %d MB", (after-before)>>20)
	}
	s.expect(204, "", "POST /write", "good v=2")
	s.Expect("SELECT v FROM good", "2")
}

func TestThousandsOfTablesOrColumns(t *testing.T) {
	s := start(t, server.Options{})
	s.expect(204, "", "POST /write", "m v=0")
	for words, body := range map[string]string{
		"1000 tables":             lines(2000, "t%d v=1", "\n"),
		"5000 new columns":        lines(50_000, "t%d v=1", "\n"),
		"1000 columns":            lines(3000, "m f%d=1", "\n"),
		`no stream \"wide\"`:      "wide " + lines(1500, "f%d=1", ","),
		"more than 1600 fields":   "m " + lines(5000, "f%d=1", ","),
		"has more than 1600 tags": "m," + lines(5000, "t%d=1", ",") + " v=1",
	} {
		s.expect(400, words, "POST /write", body+"\nm v=1")
	}
	s.Expect("SELECT name FROM tocsin.tables", "m")
	s.Expect("SELECT * FROM (SELECT count(*) FROM m) rows, (SELECT count(*) FROM information_schema.columns WHERE table_name = 'm') columns", "7|2")
	s.expect(204, "", "POST /write", lines(300, "t%d v=1", "\n")+"\nwide "+lines(999, "f%d=1", ","))
	s.Expect("SELECT count(*) FROM tocsin.tables WHERE rows = 1", "301")
	// Each of these lines would be a thousand values.
	s.expect(413, "rows of one request", "POST /write", strings.Repeat("wide f0=1\n", 100_000))
}

func TestSlowClientsAreCutOff(t *testing.T) {
	s := start(t, server.Options{Flags: []string{"--login-timeout=5s"}})
	const head = "POST /write HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000000\r\n"
	header, body, refused := s.open(head), s.open(head+"\r\n"), s.open("POST /none HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000\r\n\r\n")
	stalled := s.open(head + "\r\nm v=1\n")
	for _, conn := range []net.Conn{header, body} {
		go func() {
			for err := error(nil); err == nil; time.Sleep(100 * time.Millisecond) {
				_, err = conn.Write([]byte("x"))
			}
		}()
	}
	s.expect(204, "", "POST /write", "m v=2")
	expectStatus(t, stalled, 408)
	for i, conn := range []net.Conn{header, body, refused} {
		if _, err := io.Copy(io.Discard, conn); os.IsTimeout(err) {
			t.Errorf("connection %d is still open", i)
		}
	}
	s.Expect("SELECT v FROM m", "2")
}

func TestOverload(t *testing.T) {
	s := start(t, server.Options{Flags: []string{"--max-connections=1"}})
	s.Exec("CREATE TABLE m (ts timestamptz)")
	s.follow("/v1/streams/m")
	if a := s.expect(503, "--max-connections", "POST /write", "m v=1"); a.Header.Get("Retry-After") == "" {
		t.Error("the answer does not say when to try again")
	}
	s.expect(204, "", "GET /ping", "")
}
