package sql_test

import (
	"fmt"
	"testing"

	"tocsin/tests/server"
)

func TestNoDataHandlerSharesAnEnginesOutput(t *testing.T) {
	c := server.Start(t, server.Options{}).Connect(t)
	c.Exec(`
		CREATE TABLE sensor (deviceid int, ts timestamp(0), temperature real);
		CREATE ANOMALY ENGINE plant ON sensor INTO warnings TIME ts KEY (deviceid) METRICS (temperature > 40);
		INSERT INTO sensor VALUES (1, localtimestamp - interval '10 minutes', 20), (2, localtimestamp, 45)`)
	c.Exec(`
		CREATE KEYED TABLE last_seen (deviceid int PRIMARY KEY, ts timestamp(0));
		CREATE HANDLER no_data ON sensor WITH (offset = 0, batch_size = 1000000, throttle = '1s') AS $$
		  INSERT INTO last_seen SELECT deviceid, max(ts) FROM msg GROUP BY deviceid;
		  INSERT INTO warnings (ts, deviceid, type, metric)
		    SELECT localtimestamp(0), deviceid, 1, '' FROM last_seen WHERE ts < localtimestamp - interval '5 minutes';
		$$`)
	c.Await("SELECT deviceid, type FROM warnings", "2|0", "1|1")
}

func TestHandlerWaitsForItsBatch(t *testing.T) {
	c := server.Start(t, server.Options{}).Connect(t)
	c.Exec(`
		CREATE TABLE s (id int); CREATE TABLE runs (n int, first int8); CREATE TABLE seen (id int);
		CREATE HANDLER batches ON s WITH (batch_size = 3) AS 'INSERT INTO runs SELECT count(*), min(_offset) FROM msg';
		CREATE HANDLER eager ON s AS 'INSERT INTO seen SELECT * FROM msg'`)
	for id := 1; id <= 3; id++ {
		c.Expect("SELECT count(*) FROM runs", "0")
		c.Exec(fmt.Sprintf("INSERT INTO s VALUES (%d)", id))
		c.Await("SELECT max(id) FROM seen", fmt.Sprint(id))
	}
	c.Await("SELECT * FROM runs", "3|0")
}

func TestHandlerCopiesEachRowOnceAcrossKills(t *testing.T) {
	const rounds, statements, rows = 4, 20, 50
	s := server.Start(t, server.Options{})
	c := s.Connect(t)
	c.Exec(`
		CREATE TABLE s (id int); CREATE TABLE copies (id int); CREATE TABLE total (one int PRIMARY KEY, n int8);
		CREATE HANDLER h ON s AS $$
		  INSERT INTO copies SELECT id FROM msg;
		  INSERT INTO total SELECT 1, count(*) FROM msg ON CONFLICT (one) DO UPDATE SET n = total.n + excluded.n
		$$`)
	next := 0
	for range rounds {
		for range statements {
			c.Exec(fmt.Sprintf("INSERT INTO s SELECT generate_series(%d, %d)", next, next+rows-1))
			next += rows
		}
		c = s.Crash(t, 0)
	}
	c.Await("SELECT max(id) FROM copies", fmt.Sprint(next-1))
	c.Expect("SELECT count(*), bool_and(id = _offset), (SELECT n FROM total) FROM copies", fmt.Sprintf("%d|t|%d", next, next))
}

func TestBadHandlersHoldNobodyUp(t *testing.T) {
	c := server.Start(t, server.Options{}).Connect(t)
	c.Exec(`
		CREATE TABLE s (id int); CREATE TABLE d (id int PRIMARY KEY, n int); CREATE TABLE o (n int8);
		INSERT INTO d VALUES (1, 0)`)
	c.Exec(`
		CREATE HANDLER failing ON s AS 'INSERT INTO o VALUES (-1); INSERT INTO o SELECT id / n FROM msg JOIN d USING (id)';
		CREATE HANDLER endless ON s AS 'INSERT INTO o SELECT count(*) FROM msg, generate_series(1, 1000000000000000) x WHERE x % 7 = id'`)
	c.Exec("INSERT INTO s VALUES (1)")
	c.Await("SELECT lag, last_error FROM tocsin.jobs WHERE errors > 1", "1|division by zero")
	c.Exec("INSERT INTO s VALUES (2)")
	c.Expect("SELECT name, lag FROM tocsin.jobs ORDER BY 1", "endless|2", "failing|2")
	c.Exec("DROP HANDLER endless")
	c.Expect("SELECT count(*) FROM o", "0")

	c.Exec("UPDATE d SET n = 1")
	c.Await("SELECT n FROM o", "-1", "1")
	c.Expect("SELECT name, lag FROM tocsin.jobs", "failing|0")
}

func TestOvertakenHandlerGoesOn(t *testing.T) {
	c := server.Start(t, server.Options{}).Connect(t)
	c.Exec(`CREATE TABLE s (id int); CREATE TABLE o (id int);
		CREATE HANDLER h ON s WITH (batch_size = 3) AS 'INSERT INTO o SELECT id FROM msg'`)
	c.Exec("INSERT INTO s VALUES (1), (2)")
	c.Exec("TRUNCATE s")
	c.Exec("INSERT INTO s VALUES (3), (4), (5)")
	c.Await("SELECT id FROM o", "3", "4", "5")
	c.Expect("SELECT errors, last_error LIKE '%0 to 1%' FROM tocsin.jobs", "1|t")
}

func TestLostRowsAreReportedOnce(t *testing.T) {
	s := server.Start(t, server.Options{})
	c := s.Connect(t)
	c.Exec(`CREATE TABLE s (id int); CREATE TABLE o (id int);
		CREATE HANDLER h ON s WITH (batch_size = 3) AS 'INSERT INTO o SELECT id FROM msg'`)
	c.Exec("INSERT INTO s VALUES (1), (2)")
	c.Exec("TRUNCATE s")
	c = s.Crash(t, 0)
	c.Await("SELECT status, errors, last_error LIKE '%0 to 1%' FROM tocsin.jobs", "running|1|t")
	c = s.Crash(t, 0)
	c.Exec("INSERT INTO s VALUES (3), (4), (5)")
	c.Await("SELECT id FROM o", "3", "4", "5")
	c.Expect("SELECT status, errors FROM tocsin.jobs", "running|0")
}
