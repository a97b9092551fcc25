package clients

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tocsin/tests/need"
	"tocsin/tests/server"
)

func TestPsql(t *testing.T) {
	t.Parallel()
	need.Tool(t, "psql")
	p := newPlant(t)
	p.Exec("CREATE USER grafana PASSWORD 'other' IN ROLE reader; ALTER TABLE sensor SET (retention = '30 days')")

	for command, want := range map[string]string{
		`\d`: "public|devices|table|tocsin\npublic|every|table|tocsin\npublic|hottest|view|tocsin\n" +
			"public|sensor|table|tocsin\npublic|warnings|table|tocsin\n",
		`\dt s*`:              "public|sensor|table|tocsin\n",
		`\dv`:                 "public|hottest|view|tocsin\n",
		`\dv tocsin.eng*`:     "tocsin|engines|view|tocsin\n",
		`\di`:                 "public|devices_pkey|index|tocsin|devices\n",
		`\dn`:                 "public|tocsin\ntocsin|tocsin\n",
		`\d tocsin.cluster`:   "node|text|||\naddress|text|||\nrole|text|||\napplied_index|bigint|||\n",
		`\df backtest text -`: "tocsin|backtest|SETOF record|text|func\n",
		`\ds`:                 "",
		`\dx`:                 "",
	} {
		t.Run(command, func(t *testing.T) {
			if got := p.Psql(t, command, "-At"); got.Stdout != want || got.Stderr != "" {
				t.Errorf("got\n%s%s\nwant\n%s", got.Stdout, got.Stderr, want)
			}
		})
	}
	for command, parts := range map[string][]string{
		`\l`:          {"tocsin | tocsin | UTF8 | C | C |", "(1 row)"},
		`\l+`:         {"tocsin | tocsin | UTF8 |", "| pg_default |"},
		`\du`:         {"grafana | |", "reader | Cannot login", "tocsin | Superuser, Create role"},
		`\dt+ sensor`: {"public | sensor | table | tocsin | permanent | stream | 0 bytes |"},
		`\d+ sensor`:  {"ts | timestamp(0) without time zone |", "temperature | real | | | 20 | plain |", "Access method: stream", "Options: retention=30 days"},
		`\d+ hottest`: {"peak | real |", "View definition:", "max(temperature)"},
	} {
		t.Run(command, func(t *testing.T) {
			got := p.Psql(t, command)
			for _, part := range parts {
				if !strings.Contains(strings.Join(strings.Fields(got.Stdout), " "), part) {
					t.Errorf("no %q in\n%s%s", part, got.Stdout, got.Stderr)
				}
			}
		})
	}

	t.Run(`\copy`, func(t *testing.T) {
		dir := t.TempDir()
		p.Psql(t, `\cd :dir
			\copy (`+readings+`) to 'readings.csv' csv header
			\copy sensor from 'readings.csv' csv header
			\copy (SELECT * FROM warnings LIMIT 2) to 'alerts.csv' csv`, "-v", "dir="+dir)
		p.expectReadings()
		got, err := os.ReadFile(filepath.Join(dir, "alerts.csv"))
		if want := "2024-01-01 00:00:41,1,0,hot\n2024-01-01 00:00:42,0,0,hot\n"; err != nil || string(got) != want {
			t.Errorf("got %q, %v", got, err)
		}
	})

	t.Run("SUBSCRIBE shows rows as they come", func(t *testing.T) {
		psql := start(t, p.command(need.Tool(t, "stdbuf"), "-oL", "psql", "-X", "-c", "COPY (SUBSCRIBE warnings FROM 17) TO STDOUT (FORMAT csv)"))
		shows := func(text string) {
			if err := psql.Await(server.Patience, func() bool { return strings.Contains(psql.Output(), text) }); err != nil {
				t.Fatal(err)
			}
		}
		shows("17,2024-01-01 00:01:39,1,0,hot\n")
		p.Exec("INSERT INTO sensor VALUES (7, '2024-01-02', 50)")
		shows("18,2024-01-02 00:00:00,7,0,hot\n")
		_ = psql.Stop(os.Interrupt, server.Patience)
		if !strings.Contains(psql.Output(), "canceling statement due to user request") {
			t.Errorf("after Ctrl-C:\n%s", psql.Output())
		}
	})

	for typed, completed := range map[string]string{"SELECT * FROM war\t": "warnings ", "\\d tocsin.act\t": "active_alerts ", "INSERT INTO sensor (tem\t": "temperature "} {
		t.Run("completes "+typed, func(t *testing.T) {
			run(t, p.command(need.Tool(t, "python3"), "python/complete.py", typed, completed))
		})
	}
}
