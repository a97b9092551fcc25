// Package clients drives the server with the real programs and drivers that
// people use. The script install fetches them.
package clients

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"tocsin/tests/child"
	"tocsin/tests/need"
	"tocsin/tests/server"
)

const password = "plant-secret"

// tables is SQL that PostgreSQL takes too.
const tables = `
CREATE TABLE sensor (deviceid int NOT NULL, ts timestamp(0), temperature real DEFAULT 20);
CREATE TABLE warnings (ts timestamp(0), deviceid int, type int, metric text);
CREATE TABLE devices (id int, site text, name varchar(20) DEFAULT 'new', "Added" timestamptz DEFAULT now(), PRIMARY KEY (site, id));
CREATE TABLE every (b bool, i2 int2, i4 int4, i8 int8, f4 float4, f8 float8, n numeric(10,2), t text, v varchar(8),
  d date, tm time, ts timestamp(3), tz timestamptz, u uuid, bin bytea, j json, jb jsonb);
CREATE VIEW hottest AS SELECT deviceid, max(temperature) AS peak FROM sensor GROUP BY deviceid;`

// plant is a server, behind a password, with the tables above and one rule.
type plant struct {
	*server.Server
	*server.Conn
	t *testing.T
}

func newPlant(t *testing.T) plant {
	s := server.Start(t, server.Options{Env: []string{"TOCSIN_PASSWORD=" + password}})
	p := plant{s, s.Connect(t), t}
	p.Exec(tables)
	p.Exec("CREATE ANOMALY ENGINE plant ON sensor INTO warnings TIME ts KEY (deviceid) METRICS (temperature > 40 AS 'hot')")
	return p
}

// Every client writes the same 100 readings: number i is from device i % 2, i
// seconds into 2024, at i % 50 degrees. So 18 of them are above 40.
const readings = `SELECT i % 2, timestamp '2024-01-01' + i * interval '1 second', i % 50 FROM generate_series(0, 99) i`

func (p plant) expectReadings() {
	p.t.Helper()
	p.Expect("SELECT count(*), sum(temperature), min(ts), max(ts) FROM sensor", "100|2450|2024-01-01 00:00:00|2024-01-01 00:01:39")
	p.Expect("SELECT deviceid, metric, count(*) FROM warnings GROUP BY 1, 2 ORDER BY 1", "0|hot|8", "1|hot|10")
}

// expectEvery checks the two rows that every client writes from its own
// language's values. Drivers space JSON differently, so j is left out.
func (p plant) expectEvery() {
	p.t.Helper()
	p.Expect("SELECT b, i2, i4, i8, f4, f8, n, t, v, d, tm, ts, tz, u, bin, j::jsonb, jb FROM every",
		`t|-2|40000|5000000000|1.5|0.1|-1234.50|it's 25 °C|pump|2024-02-29|23:59:58|2024-02-29 12:00:00.125|2024-02-29 10:00:00+00|`+
			`a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11|\x00ff5c|{"a": [1]}|{"a": [1]}`,
		strings.Repeat("NULL|", 16)+"NULL")
}

// command returns a command that finds the plant in the PG* variables.
func (p plant) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "PG") }),
		"PGHOST=127.0.0.1", fmt.Sprint("PGPORT=", p.Port()), "PGUSER=tocsin", "PGPASSWORD="+password, "PGDATABASE=tocsin",
		"TZ=UTC", "LC_ALL=C.UTF-8", "PYTHONDONTWRITEBYTECODE=1", "NODE_PATH="+installed("node", "node_modules"))
	return cmd
}

// run runs a program that must succeed, and returns what it printed.
func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	process := start(t, cmd)
	select {
	case <-process.Done():
	case <-time.After(2 * server.Patience):
		process.Kill()
	}
	if err := process.Wait(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, process.Output())
	}
	return process.Output()
}

// start starts a program that lasts at most as long as the test.
func start(t *testing.T, cmd *exec.Cmd) *child.Process {
	t.Helper()
	process, err := child.Start(cmd, syscall.SIGKILL)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(process.Kill)
	return process
}

// installed returns a path in the folder that install fills.
func installed(elem ...string) string {
	home, _ := os.UserHomeDir()
	cache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(home, ".cache"))
	return filepath.Join(cmp.Or(os.Getenv("TOCSIN_CLIENTS"), filepath.Join(cache, "tocsin", "clients")), filepath.Join(elem...))
}

// file returns the path of a file that a client needs.
func file(t *testing.T, path string) string {
	t.Helper()
	if _, err := os.Stat(path); err != nil {
		need.Missing(t, "%s (run tests/clients/install)", path)
	}
	return path
}
