package web

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"tocsin/tests/need"
	"tocsin/tests/server"
)

// scrapeBoilers has an agent scrape two hot boilers, of which the manual's rule watches one, and which then go away.
func scrapeBoilers(t *testing.T, startAgent func(s *site, scraping, token string)) {
	s := start(t, server.Options{Env: []string{password}})
	var gone atomic.Bool
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if fmt.Fprintln(w, "other NaN"); !gone.Load() {
			fmt.Fprintln(w, `boiler_celsius{site="north",note="é \"x\""} 95.5`)
			fmt.Fprintln(w, `boiler_celsius{site="south"} 99`)
		}
	}))
	defer target.Close()
	s.Exec(fromManual(t, "sql", "CREATE TABLE prometheus"))
	instance := target.Listener.Addr().String()
	startAgent(s, fmt.Sprintf("scrape_configs: [{job_name: plant, scrape_interval: 1s, static_configs: [{targets: ['%s']}]}]\n", instance), s.token("writer"))
	s.Await("SELECT DISTINCT labels, metric FROM boiler_alerts", fmt.Sprintf(`{"job": "plant", "note": "é \"x\"", "site": "north", "instance": "%s"}|too hot`, instance))
	gone.Store(true)
	s.Await("SELECT DISTINCT labels ->> 'site', value FROM prometheus WHERE name = 'boiler_celsius' ORDER BY 1, 2", "north|95.5", "north|NULL", "south|99", "south|NULL")
	s.Expect("SELECT count(*) FROM tocsin.rejected", "0")
}

func TestPrometheus(t *testing.T) {
	scrapeBoilers(t, func(s *site, scraping, token string) {
		config := strings.NewReplacer("localhost:8086", s.WebAddr(), "tocsin_...", token).Replace(fromManual(t, "yaml", "remote_write"))
		daemon(t, "prometheus", "--config.file", writeFile(t, scraping+config), "--web.listen-address=127.0.0.1:0", "--storage.tsdb.path", t.TempDir())
	})
}

func TestVmagent(t *testing.T) {
	scrapeBoilers(t, func(s *site, scraping, token string) {
		daemon(t, "vmagent", "-promscrape.config", writeFile(t, scraping), "-httpListenAddr=127.0.0.1:0",
			"-remoteWrite.url", s.url()+"/api/v1/write", "-remoteWrite.bearerToken", token, "-remoteWrite.tmpDataPath", t.TempDir())
	})
}

const ovenRule = `CREATE TABLE oven (ts timestamptz, id text, celsius float8);
	CREATE ANOMALY ENGINE watch ON oven INTO alerts TIME ts KEY (id) METRICS (celsius > 250)`

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := command(t, program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, out)
	}
	return string(out)
}

func TestInfluxProgram(t *testing.T) {
	s := start(t, server.Options{Env: []string{password}})
	s.Exec(ovenRule + "; CREATE USER w PASSWORD 'p' IN ROLE writer")
	host, port, _ := strings.Cut(s.WebAddr(), ":")
	login := []string{"-host", host, "-port", port, "-username", "w", "-password", "p"}
	run(t, "influx", append(login, "-database", "plant", "-execute", "INSERT oven,id=a celsius=260 1000000000")...)
	file := writeFile(t, "# DDL\nCREATE DATABASE plant\n# DML\n# CONTEXT-DATABASE: plant\noven,id=b celsius=20 2\noven,id=b celsius=270,door=t 3\n")
	run(t, "influx", append(login, "-import", "-precision", "s", "-path", file)...)
	s.Expect("SELECT id, ts FROM alerts", "a|1970-01-01 00:00:01+00", "b|1970-01-01 00:00:03+00")
}

func TestInfluxGoClient(t *testing.T) {
	s := start(t, server.Options{Env: []string{password}})
	s.Exec(ovenRule)
	if out := run(t, "influx-go-client", s.url(), s.token("writer")); !strings.Contains(out, "true pass\ninvalid: partial write") {
		t.Errorf("the client said\n%s", out)
	}
	s.Expect("SELECT id, celsius, cycles, total, open, note FROM oven WHERE _offset = 0", `oven 1,a=b|20.5|7|9223372036854775808|t|say "hi" \`)
	s.Expect("SELECT ts FROM alerts", "2024-03-01 00:00:00.003+00")
}

func TestTelegraf(t *testing.T) {
	if !need.Long() {
		t.Skip("Telegraf is built only for the long runs")
	}
	s := start(t, server.Options{Env: []string{password}})
	s.Exec(ovenRule)
	token := s.token("writer")
	input := fmt.Sprintf("[[inputs.file]]\nfiles = [%q]\ndata_format = 'influx'\n", writeFile(t, "oven,id=a celsius=260\noven,id=b celsius=20,door=t\n"))
	run(t, "telegraf", "--once", "--config", writeFile(t, input+strings.NewReplacer("localhost:8086", s.WebAddr(), "tocsin_...", token).Replace(fromManual(t, "toml", "influxdb_v2"))))
	run(t, "telegraf", "--once", "--config", writeFile(t, input+fmt.Sprintf("[[outputs.influxdb]]\nurls = [%q]\nusername = 'any'\npassword = %q\n", s.url(), token)))
	s.Expect("SELECT (SELECT count(*) FROM oven), id FROM alerts", "4|a", "4|a")
}
