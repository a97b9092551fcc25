package engines

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"tocsin/tests/need"
	"tocsin/tests/server"
)

func TestReadingALongHistoryCanBeCancelledAndLetsWritersOn(t *testing.T) {
	t.Parallel()
	millions := 2
	if need.Long() {
		millions = 50
	}
	s := server.Start(t, server.Options{})
	writer := s.Connect(t)
	writer.Exec("CREATE TABLE sensor (deviceid int, ts bigint, temperature real)")
	var csv []byte
	for million := range int64(millions) {
		csv = csv[:0]
		for i := million * 1e6; i < (million+1)*1e6; i++ {
			csv = append(strconv.AppendInt(csv, i%1000, 10), ',')
			csv = append(strconv.AppendInt(csv, i/1000, 10), ',')
			csv = append(strconv.AppendInt(csv, i*7919%41, 10), '\n')
		}
		writer.Copy("COPY sensor FROM STDIN CSV", bytes.NewReader(csv))
	}
	// So many order statistics that even the short history outlasts the test's writes.
	var rules []string
	for w := range 200 {
		rules = append(rules, fmt.Sprintf("mmed(temperature, %d) > 50", 50+w))
	}
	definition := "CREATE ANOMALY ENGINE e ON sensor INTO alerts TIME ts KEY (deviceid) METRICS (" + strings.Join(rules, ", ") + ")"
	const writes = 20
	for _, statement := range []string{"SELECT count(*) FROM tocsin.backtest($$" + definition + "$$)", definition + " WITH (offset = 0)"} {
		reader := s.Connect(t)
		ended := make(chan error, 1)
		go func() {
			_, err := reader.Try(statement)
			ended <- err
		}()
		for range writes {
			time.Sleep(50 * time.Millisecond)
			writer.Exec("INSERT INTO sensor VALUES (1, 1000000, 20)")
		}
		if err := reader.PgConn().CancelRequest(t.Context()); err != nil {
			t.Fatal(err)
		}
		// Had it held the writers up, it would have finished before this.
		err := <-ended
		if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.Code != "57014" {
			t.Fatalf("%.40s... ended with %v, want 57014", statement, err)
		}
		reader.Expect("SELECT count(*) FROM tocsin.engines", "0")
	}
	writer.Expect("SELECT name, rows FROM tocsin.tables", fmt.Sprint("sensor|", millions*1e6+2*writes))

	// Left alone, the engine sees every row once, those written meanwhile too.
	creator := s.Connect(t)
	created := make(chan error, 1)
	go func() {
		_, err := creator.Try(`CREATE ANOMALY ENGINE e ON sensor INTO alerts TIME ts KEY (deviceid) WINDOW 180 STEP 30
			METRICS (temperature > 50, avg(temperature) > 100) WITH (offset = 0)`)
		created <- err
	}()
	hot := 0
	for ; hot < writes || len(created) == 0; hot++ {
		writer.Exec(fmt.Sprintf("INSERT INTO sensor VALUES (2, %d, 60)", 1_000_000+hot))
	}
	if err := <-created; err != nil {
		t.Fatal(err)
	}
	writer.Expect("SELECT count(*), count(DISTINCT ts), max(rows_in) FROM alerts, tocsin.engines",
		fmt.Sprint(hot, "|", hot, "|", millions*1e6+2*writes+hot))
}
