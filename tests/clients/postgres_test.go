package clients

import (
	"fmt"
	"strings"
	"testing"

	"tocsin/tests/postgres"
	"tocsin/tests/server"
)

func TestPostgresFDW(t *testing.T) {
	t.Parallel()
	pg := server.Connect(t, postgres.Start(t).URL())
	p := newPlant(t)
	p.Exec("INSERT INTO sensor " + readings)
	pg.Exec(fmt.Sprintf(`
		CREATE EXTENSION postgres_fdw;
		CREATE SERVER tocsin FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '127.0.0.1', port '%d', dbname 'tocsin', fetch_size '5');
		CREATE USER MAPPING FOR postgres SERVER tocsin OPTIONS (user 'tocsin', password '%s');
		IMPORT FOREIGN SCHEMA public LIMIT TO (warnings, sensor) FROM SERVER tocsin INTO public;
		CREATE TABLE owners (deviceid int, name text);
		INSERT INTO owners VALUES (0, 'Ada'), (1, 'Ben'), (2, 'Cy')`, p.Port(), password))

	pg.Expect("SELECT name, count(ts), max(ts) FROM owners LEFT JOIN warnings USING (deviceid) GROUP BY 1 ORDER BY 1",
		"Ada|8|2024-01-01 00:01:38", "Ben|10|2024-01-01 00:01:39", "Cy|0|NULL")
	// These are sent whole: a condition with an aggregate, a join, and a cursor with a parameter for each owner.
	pg.Expect("SELECT count(*) FROM warnings WHERE metric = 'hot' AND ts >= '2024-01-01 00:01:00'", "9")
	pg.Expect("SELECT min(temperature) FROM warnings JOIN sensor USING (deviceid, ts)", "41")
	pg.Expect("SELECT (SELECT count(*) FROM warnings w WHERE w.deviceid = o.deviceid) FROM owners o ORDER BY name", "8", "10", "0")

	pg.Exec("INSERT INTO sensor VALUES (2, '2024-01-02', 60)")
	p.Expect("SELECT ts, metric FROM warnings WHERE deviceid = 2", "2024-01-02 00:00:00|hot")
}

// TestCatalog gives both servers the same tables, and compares what they say about them.
func TestCatalog(t *testing.T) {
	t.Parallel()
	reference := postgres.Start(t)
	pg, p := server.Connect(t, reference.URL()), newPlant(t)
	const odd = `CREATE TABLE "Odd ""name""" ("Key" uuid PRIMARY KEY, "select" bool DEFAULT true, t text DEFAULT 'it''s', n int DEFAULT -5,
		big int8 DEFAULT 7, price numeric(6,2) DEFAULT 1.25, d date DEFAULT '2024-02-29', tm time(0), ok bool DEFAULT false)`
	pg.Exec(tables + odd)
	p.Exec(odd)

	for _, command := range []string{`\d devices`, `\d every`, `\d sensor`, `\d hottest`, `\d "Odd"*`, `\d devices_pkey`, `\d pg_attrdef`} {
		// psql lists indexes in a footer, and PostgreSQL has some on its own catalog.
		args := []string{}
		if strings.Contains(command, "pg_") {
			args = append(args, "-t")
		}
		if got, want := p.Psql(t, command, args...), server.Psql(t, reference.URL(), command, args...); got.Stdout != want.Stdout || want.Stdout == "" {
			t.Errorf("%s gave\n%s\nwant\n%s", command, got.Stdout, want.Stdout)
		}
	}

	const mine = "relnamespace = 'public'::regnamespace"
	queries := []string{
		`SELECT relname, relkind, relnatts, relhasindex, relpersistence, pg_table_is_visible(oid) FROM pg_class WHERE ` + mine + ` ORDER BY 1`,
		`SELECT relname, attname, attnum, atttypid, atttypmod, attlen, attnotnull, atthasdef, attcollation, attstorage, format_type(atttypid, atttypmod)
		 FROM pg_attribute JOIN pg_class c ON c.oid = attrelid WHERE attnum > 0 AND ` + mine + ` ORDER BY 1, 3`,
		`SELECT indexrelid::regclass::text, indrelid::regclass, indkey, indnatts, indisprimary, indoption, indcollation, indkey[0],
		   pg_get_indexdef(indexrelid), pg_get_indexdef(indexrelid, 1, true)
		 FROM pg_index JOIN pg_class c ON c.oid = indrelid WHERE ` + mine + ` ORDER BY 1`,
		`SELECT conname, contype, conkey, conrelid::regclass, conindid::regclass, pg_get_constraintdef(oid)
		 FROM pg_constraint WHERE connamespace = 'public'::regnamespace ORDER BY 1`,
		`SELECT (information_schema._pg_expandarray(indkey)).* FROM pg_index WHERE indrelid = 'devices'::regclass`,
		`SELECT tablename, indexname, indexdef FROM pg_indexes WHERE schemaname = 'public' ORDER BY 1`,
		`SELECT tablename, hasindexes FROM pg_tables WHERE schemaname = 'public' ORDER BY 1`,
		`SELECT table_name, table_type FROM information_schema.tables WHERE table_schema = 'public' ORDER BY 1`,
		`SELECT table_name, column_name, ordinal_position, column_default, is_nullable, data_type, character_maximum_length,
		   character_octet_length, numeric_precision, numeric_precision_radix, numeric_scale, datetime_precision, udt_schema, udt_name
		 FROM information_schema.columns WHERE table_schema = 'public' ORDER BY 1, 3`,
		`SELECT table_name, constraint_name, column_name, ordinal_position
		 FROM information_schema.table_constraints JOIN information_schema.key_column_usage k USING (table_name, constraint_name)
		 WHERE constraint_type = 'PRIMARY KEY' AND k.table_schema = 'public' ORDER BY 1, 4`,
		`SELECT parse_ident(' Plant . "Line ""7"", a\b".größe$1'), (parse_ident('a.b'))[2], pg_char_to_encoding('utf8')`,
		`SELECT word, catcode, catdesc FROM pg_get_keywords() WHERE word IN ('abort', 'int', 'left', 'select', 'null', 'ident', 'zone') ORDER BY 1`,
		`SELECT format_type(1043, 14), format_type(1015, 14), format_type(1184, 3), format_type(1700, NULL), format_type(0, 0), format_type(NULL, 1)`,
		`SELECT has_table_privilege('public."Odd ""name"""', 'insert, select'), has_table_privilege(1, 'select'), has_column_privilege('sensor', 'ts', 'SELECT'),
		   has_schema_privilege('public', 'usage'), obj_description('sensor'::regclass, 'pg_class'), pg_get_userbyid(1)`,
	}
	// Each type and each built-in relation that tocsin lists is as in PostgreSQL, but that an address is text.
	list := func(query string) string { return "'" + strings.Join(p.Rows(query), "', '") + "'" }
	queries = append(queries,
		`SELECT oid, typname, typlen, typbyval, typtype, typcategory, typispreferred, typelem, typarray, typinput, typreceive::oid,
		   typalign, typstorage, typcollation, format_type(oid, NULL)
		 FROM pg_type WHERE typname IN (`+list("SELECT typname FROM pg_type")+`) ORDER BY 1`,
		`SELECT relname, relkind, attnum, attname, CASE attname WHEN 'client_addr' THEN 25 ELSE atttypid END, attnotnull
		 FROM pg_class c JOIN pg_attribute ON attrelid = c.oid WHERE attnum > 0 AND relname IN (`+list("SELECT relname FROM pg_class WHERE relnamespace = 11")+`) ORDER BY 1, 3`)
	for _, query := range queries {
		got, err := p.Try(query)
		want := pg.Rows(query)
		if diff := server.Diff(got, want); err != nil || diff != "" || len(want) == 0 {
			t.Errorf("%.300s\n%v\n%s", query, err, diff)
		}
	}
	for _, query := range []string{
		"SELECT parse_ident('a.')", "SELECT parse_ident('a b')", `SELECT parse_ident('""')`, "SELECT has_table_privilege('a..b', 'select')",
		"SELECT has_table_privilege('nothing', 'select')", "SELECT has_table_privilege('sensor', 'fly')",
		"SELECT has_table_privilege('nobody', 'sensor', 'select')", "SELECT has_schema_privilege('nowhere', 'usage')",
	} {
		if got, want := p.Refused(query), pg.Refused(query); got.Code != want.Code {
			t.Errorf("%s gave %v, want %v", query, got, want)
		}
	}

	// What PostgreSQL has no counterpart of.
	for _, relation := range p.Rows("SELECT oid::regclass FROM pg_class WHERE relnamespace::regnamespace::text IN ('pg_catalog', 'information_schema')") {
		p.Exec("SELECT * FROM " + relation)
	}
	p.Exec(`INSERT INTO sensor ` + readings + `;
		CREATE USER grafana IN ROLE reader; CREATE USER gateway IN ROLE writer; CREATE VIEW reflexive AS SELECT attname FROM pg_attribute;
		CREATE CROSSSECTION ENGINE latest ON sensor TIME ts KEY (deviceid);
		CREATE ANOMALY ENGINE fed LIKE sensor INTO warnings TIME ts KEY (deviceid) METRICS (temperature > 1)`)
	p.Expect(`SELECT rolname, has_table_privilege(oid, 'sensor', 'SELECT'), has_table_privilege(oid, 'sensor', 'INSERT'),
			has_table_privilege(oid, 'sensor', 'DELETE'), has_schema_privilege(oid, 'public', 'CREATE'), pg_has_role(oid, 'writer', 'MEMBER')
		FROM pg_roles WHERE rolcanlogin ORDER BY 1`, "gateway|t|t|t|f|t", "grafana|t|f|f|f|f", "tocsin|t|t|t|t|t")
	p.Expect("SELECT table_name, count(*) FROM information_schema.columns WHERE table_name IN ('latest', 'reflexive', 'fed') GROUP BY 1 ORDER BY 1",
		"latest|3", "reflexive|1")
	p.Expect("SELECT reltuples, pg_table_size(oid) = (SELECT bytes FROM tocsin.tables WHERE name = 'sensor') FROM pg_class WHERE relname = 'sensor'", "100|t")
}
