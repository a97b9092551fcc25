package web

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"tocsin/tests/server"
)

const key = "Idempotency-Key"

func TestRepeatsGetTheFirstAnswer(t *testing.T) {
	s := start(t, server.Options{})
	s.Exec("CREATE TABLE t (n int); CREATE KEYED TABLE k (id int PRIMARY KEY, n int); INSERT INTO k VALUES (1, 0)")
	for i := range 2 {
		if a := s.expect(400, "dropped=1", "POST /write", "m v=1\nbad", key, "a"); (a.Header.Get("Idempotent-Replayed") != "") != (i == 1) {
			t.Errorf("answer %d has the header %v", i, a.Header)
		}
		s.expect(204, "", "POST /v1/tables/t", `{"n": 1}`, key, "a", contentType, asJSON)
		s.expect(204, "", "POST /v1/tables/t", `{"n": 1}`, key, "a", contentType, asJSON, authorization, basic("other", ""))
		s.expect(200, `[[1]],"tag":"UPDATE 1"`, "POST /v1/sql", statement("UPDATE k SET n = n + 1 RETURNING n"), key, "a")
		s.expect(200, "CREATE TABLE", "POST /v1/sql", statement("CREATE TABLE u (n int)"), key, "b")
		s.expect([]int{200, 400}[i], []string{"tocsin_", "42710"}[i], "POST /v1/sql", statement("CREATE TOKEN t FOR tocsin"), key, "c")
		s.Conn = s.Crash(t, 0)
	}
	s.expect(422, "another body", "POST /v1/tables/t", `{"n": 2}`, key, "a", contentType, asJSON)
	s.expect(400, "22P02", "POST /v1/tables/t", `{"n": "x"}`, key, "b", contentType, asJSON)
	s.expect(204, "", "POST /v1/tables/t", `{"n": 3}`, key, "b", contentType, asJSON)
	s.Expect("SELECT (SELECT count(*) FROM m), (SELECT sum(n) FROM t), (SELECT n FROM k)", "1|5|1")
}

// Pairs of writers send the same batches at once, while the server is killed.
func TestRetriesAcrossKills(t *testing.T) {
	s := start(t, server.Options{})
	s.Exec("CREATE TABLE m (ts timestamptz, w text, n bigint, i bigint); CREATE ANOMALY ENGINE e ON m INTO alerts TIME ts KEY (w) METRICS (i = 0)")
	var address atomic.Value
	address.Store(s.url())
	var written atomic.Int64
	var stop atomic.Bool
	var writers sync.WaitGroup
	last := make([]int, 4)
	for w := range last {
		writers.Go(func() {
			for n := 1; !stop.Load(); n++ {
				body := lines(20, fmt.Sprintf("m,w=%d n=%di,i=%%di %[2]d000", w/2, n), "\n")
				a, err := server.Insist(t.Context(), func() string { return address.Load().(string) + "/write" }, fmt.Sprint(w/2, "/", n), body)
				if err != nil || a.Status != http.StatusNoContent {
					t.Errorf("got %d %s: %v", a.Status, a.Body, err)
					return
				}
				last[w] = n
				written.Add(1)
			}
		})
	}
	for kills := 0; kills <= 5; kills++ {
		for goal := written.Load() + 40; written.Load() < goal && !t.Failed(); {
			time.Sleep(time.Millisecond)
		}
		if kills < 5 {
			s.Conn = s.Crash(t, 0)
			address.Store(s.url())
		}
	}
	stop.Store(true)
	writers.Wait()
	batches := max(last[0], last[1]) + max(last[2], last[3])
	s.Expect("SELECT count(*), count(DISTINCT (w, n, i)), (SELECT count(*) FROM alerts) FROM m", fmt.Sprintf("%d|%[1]d|%d", 20*batches, batches))
}
