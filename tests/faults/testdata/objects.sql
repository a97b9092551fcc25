-- One of each kind of column and object, but for the sources and sinks of tests/connect.
-- A semicolon at a line's end ends a transaction.
CREATE TABLE kinds (b bool, i2 int2, i4 int4, i8 int8, f4 float4, f8 float8, small numeric(6,2), large numeric(38,6), s text, v varchar(8),
  d date, t time, ts timestamp(3), tz timestamptz, u uuid, bytes bytea, j json, jb jsonb) WITH (retention = '36500 days', retention_bytes = '1GB');
INSERT INTO kinds VALUES (true, -32768, 2147483647, -9223372036854775808, 1.5, 1e-300, 12.34, 12345678901234567890123456789012.345678,
  'žluť', 'short', '2024-02-29', '23:59:59.999999', '2024-03-04 08:00:00.123', '2024-03-04 08:00:00+01',
  'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '\x00ff', '{"b": 1,  "a": 2}', '{"b": 1,  "a": 2}');
CREATE KEYED TABLE keyed_kinds (b bool, i2 int2, i4 int4, i8 int8, f4 float4, f8 float8, small numeric(6,2), large numeric(38,6), s text, v varchar(8),
  d date, t time, ts timestamp(3), tz timestamptz, u uuid, bytes bytea, j json, jb jsonb, PRIMARY KEY (i4, s, u, ts));
INSERT INTO keyed_kinds SELECT * FROM kinds;
INSERT INTO kinds (b) VALUES (NULL);
ALTER TABLE kinds ADD COLUMN added int NOT NULL DEFAULT 7;

CREATE TABLE devices (id int PRIMARY KEY, name text, listed timestamptz DEFAULT now());
INSERT INTO devices (id, name) VALUES (1, 'pump'), (2, 'boiler');
CREATE VIEW named AS SELECT id, name FROM devices;

CREATE TABLE emptied (n int);
CREATE TABLE handled (n int);
INSERT INTO emptied VALUES (1), (2);
TRUNCATE emptied;

CREATE TABLE counts (n int);
CREATE HANDLER copier ON counts WITH (batch_size = 1, throttle = '1s', time_zone = 'Europe/Berlin') AS $$ INSERT INTO handled SELECT n FROM msg $$;
CREATE ANOMALY ENGINE gone ON counts INTO returned TIME n METRICS (cumsum(n) < 4)
  WITH (snapshot_dir = 'snapshots', snapshot_interval = 1000);
INSERT INTO counts VALUES (1);
DROP ENGINE gone;

CREATE ANOMALY ENGINE fed LIKE counts INTO overdrawn TIME n METRICS (cumsum(n) = 6);
INSERT INTO fed VALUES (1);

CREATE ANOMALY ENGINE watch ON sensor INTO watched TIME ts KEY (device)
  METRICS (silent('1 hour'), temperature > mavg(temperature, 25) + 5 COOLDOWN '4s' AS 'warm', temperature > cummax(prev(temperature)))
  WITH (expected_keys = devices, lateness = '30 seconds');
CREATE TIMESERIES ENGINE rollup ON sensor INTO statistics TIME ts KEY (device) WINDOW '48s' STEP '6s'
  METRICS (count(*), sum(turn), avg(temperature), min(temperature), first(temperature), last(temperature), std(temperature),
    percentile(temperature, 90), corr(temperature, turn), max(deltas(temperature)));
CREATE CROSSSECTION ENGINE fleet ON sensor INTO spread TIME ts KEY (device) METRICS (temperature - avg(temperature) AS distance);

CREATE USER grafana PASSWORD 'chime' IN ROLE reader;
