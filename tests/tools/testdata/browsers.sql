# Statements of our own, over the relations, columns and functions that each tool reads when it
# connects. Each is followed by its rows for a database that holds tables.sql.

# pgAdmin
SET DateStyle = ISO; SET client_encoding = 'UNICODE'; SELECT set_config(name, 'hex', false) FROM pg_show_all_settings() WHERE name = 'bytea_output'
> hex
SELECT oid > 16383, datallowconn, datistemplate, pg_encoding_to_char(encoding), has_database_privilege(oid, 'CREATE') FROM pg_database WHERE datname = current_database()
> t|t|f|UTF8|f
SELECT s.spcname, c.description IS NULL FROM pg_database d JOIN pg_tablespace s ON s.oid = d.dattablespace LEFT JOIN pg_shdescription c ON (c.objoid, c.classoid) = (d.oid, 'pg_database'::regclass)
> pg_default|t
SELECT count(*) FROM pg_stat_gssapi WHERE pid = pg_backend_pid() AND (encrypted OR gss_authenticated)
> 0
SELECT me.rolsuper, me.rolname = ANY (ARRAY(WITH RECURSIVE held AS (SELECT r.oid, r.rolname FROM pg_roles r WHERE r.oid = me.oid UNION ALL SELECT r.oid, r.rolname FROM held JOIN pg_auth_members m ON m.member = held.oid JOIN pg_roles r ON r.oid = m.roleid) SELECT rolname FROM held)) FROM pg_roles me WHERE rolname = current_user
> t|t
SELECT usesuper, pg_is_in_recovery() AND pg_is_wal_replay_paused() FROM pg_user WHERE usename = current_user
> t|f
SELECT (SELECT count(*) FROM pg_replication_slots), (SELECT count(*) FROM pg_extension WHERE extname = 'bdr')
> 0|0
SELECT row_to_json(x)::jsonb ? 'work' FROM (SELECT sum(xact_commit + xact_rollback + tup_inserted + tup_fetched + blks_hit) AS work FROM pg_stat_database) x
> t
SELECT state, backend_type, client_addr, wait_event_type IS NULL, pg_blocking_pids(pid), to_char(backend_start, 'TZ'), query_start >= xact_start FROM pg_stat_activity WHERE pid = pg_backend_pid()
> active|client backend|127.0.0.1|t|{}|UTC|t

# DBeaver
SELECT current_schema(), setting FROM pg_settings WHERE name = 'standard_conforming_strings'
> public|on
SELECT count(*) > 400 FROM pg_get_keywords() WHERE word <> ALL ('{abort,all}'::text[])
> t
SELECT description FROM pg_namespace n LEFT JOIN pg_description ON (objoid, objsubid, classoid) = (n.oid, 0, 'pg_namespace'::regclass) WHERE nspname = 'public'
> standard public schema
SELECT e.typname, e.typcategory, relkind IS NULL, format_type(nullif(a.typbasetype, 0), a.typtypmod) IS NULL FROM pg_type a JOIN pg_type e ON e.oid = a.typelem LEFT JOIN pg_class k ON k.oid = a.typrelid WHERE a.typname = '_int4'
> int4|N|t|t
SELECT relname, description, coalesce(pg_get_expr(relpartbound, k.oid), pg_get_partkeydef(k.oid), 'whole') FROM pg_class k JOIN pg_description ON objoid = k.oid AND objsubid = 0 WHERE relnamespace = 2200 ORDER BY 1
> readings|as they came|whole
> warm|above 20|whole
SELECT attname, pg_get_expr(adbin, adrelid, true) FROM pg_attribute JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum) WHERE attrelid = 'latest'::regclass AND NOT attisdropped
> celsius|1.5
SELECT objid::regclass, refobjsubid, deptype FROM pg_depend WHERE classid = refclassid AND refobjid = '"Sites"'::regclass AND objid IN (SELECT seqrelid FROM pg_sequence) ORDER BY 2
> "Sites_id_seq"|1|a
> "Sites_number_seq"|4|i
SELECT indkey, pg_get_indexdef(indexrelid, 0, true), pg_get_expr(indpred, indrelid) IS NULL FROM pg_index WHERE indexrelid = 'by_tag'::regclass
> 3|CREATE UNIQUE INDEX by_tag ON "Sites" USING btree (tag)|t
SELECT (SELECT count(*) FROM pg_enum), (SELECT count(*) FROM pg_conversion WHERE contoencoding < 0), pg_total_relation_size('readings') > 0
> 0|0|t

# Grafana
SELECT current_setting('server_version_num')::int / 10000, (SELECT count(extversion) FROM pg_extension WHERE extname = 'timescaledb')
> 15|0
SELECT quote_ident(table_name) FROM information_schema.tables WHERE table_name ~ '^[Sw]' AND table_schema IN (SELECT replace(trim(path[n]), '"$user"', user) FROM string_to_array(current_setting('search_path'), ',') path, generate_series(array_lower(path, 1), array_upper(path, 1)) n) ORDER BY 1
> "Sites"
> warm
SELECT column_name, data_type FROM information_schema.columns, parse_ident('public.latest') AS part WHERE array_length(part, 1) = 2 AND (table_schema, table_name) = (part[1], part[2]) ORDER BY ordinal_position
> device|integer
> celsius|numeric
