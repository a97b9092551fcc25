package tools_test

import (
	"os"
	"os/exec"
	"slices"
	"testing"

	"tocsin/tests/need"
	"tocsin/tests/server"
)

// Each tool has the same three migrations: tables; an engine; and changes to columns.
func TestMigrationsGoUpAndDown(t *testing.T) {
	// A tool returns the arguments that take a database up or down.
	type tool func(t *testing.T, url string) (up, down []string)
	for name, commands := range map[string]tool{
		"alembic": func(t *testing.T, url string) (up, down []string) {
			alembic := []string{installed(t, "alembic/bin/alembic"), "-c", "testdata/alembic/alembic.ini", "-x", "url=" + url}
			return slices.Concat(alembic, []string{"upgrade", "head"}), slices.Concat(alembic, []string{"downgrade", "base"})
		},
		"golang-migrate": func(t *testing.T, url string) (up, down []string) {
			migrate := []string{installed(t, "migrate"), "-path", "testdata/migrate", "-database", url}
			return slices.Concat(migrate, []string{"up"}), slices.Concat(migrate, []string{"down", "-all"})
		},
		"goose": func(t *testing.T, url string) (up, down []string) {
			goose := []string{installed(t, "goose"), "-dir", "testdata/goose", "postgres", url}
			return slices.Concat(goose, []string{"up"}), slices.Concat(goose, []string{"reset"})
		},
		"knex": func(t *testing.T, url string) (up, down []string) {
			knex := []string{need.Tool(t, "node"), "testdata/knex/run.js", installed(t, "knex/node_modules/knex"), url}
			return slices.Concat(knex, []string{"latest"}), slices.Concat(knex, []string{"rollback"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := server.Start(t, server.Options{})
			up, down := commands(t, s.URL())
			migrate := func(args []string) {
				cmd := exec.Command(args[0], args[1:]...)
				cmd.Env = append(os.Environ(), "PYTHONDONTWRITEBYTECODE=1")
				run(t, cmd)
			}
			c := s.Connect(t)
			migrate(up)
			c.Expect("SELECT * FROM sensors", "1|boiler|40")
			c.Expect("INSERT INTO sensors (label) VALUES ('pump') RETURNING *", "2|pump|50")
			if unique, check := c.Refused("INSERT INTO sensors (label) VALUES ('pump')"), c.Refused("UPDATE sensors SET high = 0"); unique.Code != "23505" || check.Code != "23514" {
				t.Errorf("the constraints gave %v and %v", unique, check)
			}
			c.Exec("INSERT INTO readings VALUES ('2024-01-01', 1, 41)")
			c.Expect("SELECT sensor FROM alerts", "1")

			migrate(down)
			c.Expect("SELECT relname FROM pg_class WHERE relnamespace = 2200 AND relname ~ 'sensors|readings|alerts' UNION SELECT name FROM tocsin.engines")
			migrate(up)
			c.Expect("SELECT name FROM tocsin.engines", "hot")
		})
	}
}
