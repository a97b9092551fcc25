package clients

import (
	"os/exec"
	"testing"

	"tocsin/tests/need"
)

const jdbcDriver = "/usr/share/java/postgresql.jar"

// python returns an interpreter that has a module.
func python(t *testing.T, module string) string {
	for _, candidate := range []string{installed("python", "bin", "python"), "/usr/bin/python3"} {
		if exec.Command(candidate, "-c", "import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))", module).Run() == nil {
			return candidate
		}
	}
	need.Missing(t, "the Python module %s (run tests/clients/install)", module)
	return ""
}

// TestDrivers runs the programs beside it. Each checks what it reads, and this
// test checks what they wrote.
func TestDrivers(t *testing.T) {
	script := func(module string) func(*testing.T) []string {
		return func(t *testing.T) []string { return []string{python(t, module), "python/with_" + module + ".py"} }
	}
	for name, program := range map[string]func(*testing.T) []string{
		"psycopg2":   script("psycopg2"),
		"psycopg":    script("psycopg"),
		"asyncpg":    script("asyncpg"),
		"SQLAlchemy": script("sqlalchemy"),
		"ODBC":       script("pyodbc"),
		"node-postgres": func(t *testing.T) []string {
			file(t, installed("node", "installed"))
			return []string{need.Tool(t, "node"), "with_pg.js"}
		},
		"JDBC": func(t *testing.T) []string {
			need.Tool(t, "javac")
			return []string{need.Tool(t, "java"), "-XX:TieredStopAtLevel=1", "-cp", file(t, jdbcDriver), "WithJdbc.java"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			args := program(t)
			p := newPlant(t)
			run(t, p.command(args[0], args[1:]...))
			p.expectReadings()
			p.expectEvery()
		})
	}
}

func TestPandas(t *testing.T) {
	t.Parallel()
	interpreter := python(t, "pandas")
	p := newPlant(t)
	run(t, p.command(interpreter, "python/with_pandas.py"))
	p.expectReadings()
	p.Expect("SELECT * FROM summary", "0|48|t|2024-01-01 00:01:38|zone 0", "1|49|t|2024-01-01 00:01:39|zone 1")
}
