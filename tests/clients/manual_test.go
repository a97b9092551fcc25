package clients

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"tocsin/tests/need"
	"tocsin/tests/postgres"
	"tocsin/tests/server"
)

var (
	fenced   = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")
	imported = regexp.MustCompile(`import (psycopg2?|asyncpg|pandas|pyodbc)`)
)

// TestManual runs the programs in docs/clients.md, each of which must print an alert.
func TestManual(t *testing.T) {
	t.Parallel()
	s := server.Start(t, server.Options{})
	p := plant{s, s.Connect(t), t}
	for _, block := range fenced.FindAllStringSubmatch(string(must(os.ReadFile("../../docs/clients.md"))(t)), -1) {
		language, code := block[1], strings.ReplaceAll(block[2], "5544", fmt.Sprint(p.Port()))
		switch language {
		case "sql":
			p.Exec(code)
			continue
		case "sh", "ini":
			continue
		}
		p.Exec("TRUNCATE sensor, warnings")
		t.Run(language, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "Alerts."+language)
			must(0, os.WriteFile(path, []byte(code), 0o600))(t)
			var printed string
			switch language {
			case "python":
				printed = run(t, p.command(python(t, imported.FindStringSubmatch(code)[1]), path))
			case "go":
				printed = run(t, p.command(need.Tool(t, "go"), "run", path))
			case "js":
				file(t, installed("node", "installed"))
				printed = run(t, p.command(need.Tool(t, "node"), path))
			case "java":
				printed = run(t, p.command(need.Tool(t, "java"), "-XX:TieredStopAtLevel=1", "-cp", file(t, jdbcDriver), path))
			case "pgsql":
				s.Connect(t).Exec("INSERT INTO sensor VALUES (7, now(), 45.5)")
				printed = fmt.Sprint(server.Connect(t, postgres.Start(t).URL()).Rows(code))
			}
			if !strings.Contains(printed, "too hot") {
				t.Errorf("%s\nprinted\n%s", code, printed)
			}
		})
	}
}
