CREATE TABLE sample (k int, b bool, s int2, i int4, l int8, r real, d float8, n numeric(12,3), t text, u varchar(20), y bytea, id uuid,
  da date, ti time, ts timestamp(3), tz timestamptz, j json, jb jsonb);
INSERT INTO sample VALUES
  (1, true, 2, 7, 12345678901, 1.5, 0.25, 12.345, 'hello big World', 'l', '\x00ff41', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '2024-02-29', '01:02:03.5',
   '2024-03-10 02:30:00.125', '2024-11-03 05:30:00+00', '{"a": 1, "l": [1, "x", null], "z": null}', '{"a": 1, "l": {"b": [2.50, true]}}'),
  (2, false, -3, -20, -5, -2.5, -1234.5678, -0.5, 'a,b,,it''s \ €', ',', '', '00000000-0000-0000-0000-000000000002', '1999-12-31', '23:59:59',
   '1969-07-20 20:17:40', '2000-01-01 00:00:00.000001+00', '[1, [2], {"a": "q\"r"}]', '["a", ",", 3, null]'),
  (3, true, 3, 3, 21, 0.1, 2.5, 3, 'day', 'day', 'ab', 'ffffffff-0000-0000-0000-000000000000', '2024-01-31', '12:00',
   '2024-01-31 00:00', '2024-01-31 00:00+00', '"text"', '{"a": 1}'),
  (4, false, 1, 1, 0, 0, 1e-7, 0, '', '', '\x5c', NULL, '2023-01-01', '00:00', '2021-01-03 23:59:59.999', '2024-03-31 01:00+00', '{}', '5'),
  (5, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
CREATE TABLE devices (deviceid int PRIMARY KEY, "Name" text, site varchar(10), installed date, price numeric(8,2));
INSERT INTO devices VALUES (0, 'Pump A', 'north', '2020-05-01', 120.5), (1, 'pump b', 'north', '2021-12-31', 99.99),
  (2, 'Fan_1', 'south', NULL, 15), (3, 'Oven 100%', NULL, '2023-02-28', NULL), (9, 'Spare', 'east', '2024-01-01', 0);
CREATE TABLE sensor (deviceid int, ts timestamp(0), at timestamptz, temperature real, humidity float8, status text, tags jsonb);
INSERT INTO sensor SELECT g % 5, timestamp '2024-03-09 20:00' + g * interval '7 min 13 s', timestamptz '2024-03-09 20:00+00' + g * interval '7 min 13 s',
  20 + (g * 37 % 101) / 4.0, CASE WHEN g % 11 <> 0 THEN (g * 53 % 89) / 2.0 END, (ARRAY['ok', 'warn', 'ok', 'fail', NULL, 'ok', 'ok'])[g % 7 + 1],
  jsonb_build_object('line', g % 3, 'zone', 'z' || g % 2) FROM generate_series(1, 400) g;
CREATE VIEW hot AS SELECT deviceid, ts, temperature FROM sensor WHERE temperature > 40;
CREATE VIEW latest AS SELECT * FROM sensor ORDER BY ts DESC LIMIT 10;
CREATE TABLE copied (x int8, n numeric(6,1), v varchar(5), ts timestamptz DEFAULT '2020-01-01 00:00+00');
INSERT INTO copied (x, n, v) SELECT d, n, i FROM sample ORDER BY 1 DESC;
INSERT INTO copied VALUES (1 + 1, '1.25', 'ab' || 'c', DEFAULT), (2.5, 7 / 2.0, NULL, date '2024-01-01')
