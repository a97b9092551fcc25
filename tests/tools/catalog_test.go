package tools_test

import (
	"math"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"tocsin/tests/server"
)

func TestWhatBrowsersAskOnConnecting(t *testing.T) {
	s := server.Start(t, server.Options{})
	s.Psql(t, read(t, "tables.sql"))
	c := s.Connect(t)
	cases := regexp.MustCompile(`(?m)^([^#>\n].*)\n((?:> .*\n)+)`).FindAllStringSubmatch(read(t, "browsers.sql"), -1)
	if len(cases) == 0 {
		t.Fatal("no statements")
	}
	for _, k := range cases {
		c.Expect(k[1], strings.Split(strings.TrimSuffix(k[2][2:], "\n"), "\n> ")...)
	}
}

// Telegraf's output plugin uses pgx. With tags as foreign keys it takes all these steps, and else some.
func TestTheStepsOfTelegrafsOutput(t *testing.T) {
	s, ctx := server.Start(t, server.Options{}), t.Context()
	must := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	conn, err := pgx.Connect(ctx, s.URL())
	must(conn, err)
	defer conn.Close(ctx)

	for round, changes := range [][]string{{
		`CREATE TABLE "public"."cpu_tag" ("tag_id" bigint, "host" text, PRIMARY KEY (tag_id))`,
		`COMMENT ON COLUMN "public"."cpu_tag"."host" IS 'tag'`,
		`CREATE TABLE "public"."cpu" ("time" timestamp without time zone, "tag_id" bigint, "ticks" numeric)`,
	}, {
		`ALTER TABLE "public"."cpu" ADD COLUMN IF NOT EXISTS "idle" double precision, ADD COLUMN IF NOT EXISTS "up" boolean`,
	}} {
		tx, err := conn.Begin(ctx)
		must(tx, err)
		schema, err := tx.Begin(ctx)
		must(schema, err)
		must(schema.Exec(ctx, "SELECT pg_advisory_xact_lock($1)", int64(1)<<62))
		for _, sql := range changes {
			must(schema.Exec(ctx, sql))
		}
		var described string
		must(nil, schema.QueryRow(ctx, `SELECT concat_ws(' ', column_name, data_type, udt_name, note)
			FROM information_schema.columns, col_description(format('%I.%I', table_schema, table_name)::regclass::oid, ordinal_position) AS note
			WHERE (table_schema, table_name, ordinal_position) = ($1, $2, 2)`, "public", "cpu_tag").Scan(&described))
		if described != "host text text tag" {
			t.Errorf("the column is %q", described)
		}
		must(nil, schema.Commit(ctx))

		tags, err := tx.Begin(ctx)
		must(tags, err)
		must(tags.Exec(ctx, `CREATE TEMP TABLE "new_tags" (LIKE "public"."cpu_tag") ON COMMIT DROP`))
		must(tags.CopyFrom(ctx, pgx.Identifier{"new_tags"}, []string{"tag_id", "host"}, pgx.CopyFromRows([][]any{{0, "a"}, {round + 1, "b"}})))
		must(tags.Exec(ctx, `INSERT INTO "public"."cpu_tag" SELECT * FROM "new_tags" ORDER BY 1 ON CONFLICT (tag_id) DO NOTHING`))
		must(nil, tags.Commit(ctx))
		row := []any{time.Unix(int64(round), 0).UTC(), round, uint64(math.MaxUint64)}
		must(tx.CopyFrom(ctx, pgx.Identifier{"public", "cpu"}, []string{"time", "tag_id", "ticks"}, pgx.CopyFromRows([][]any{row})))
		must(nil, tx.Commit(ctx))
	}
	s.Connect(t).Expect("SELECT host, ticks, idle IS NULL FROM cpu JOIN cpu_tag USING (tag_id) ORDER BY time", "a|18446744073709551615|t", "b|18446744073709551615|t")
}
