CREATE TABLE readings (
  ts timestamptz(3) NOT NULL DEFAULT now(), gone int, device int, celsius real CHECK (celsius > -273),
  note text DEFAULT 'it''s', raw bytea, doc jsonb, n numeric, span interval
) WITH (retention = '30 days', retention_bytes = '1GB');
ALTER TABLE readings DROP gone;
CREATE KEYED TABLE latest (device int PRIMARY KEY, celsius numeric(5,2) DEFAULT 1.5);
CREATE TABLE "Sites" (
  id serial PRIMARY KEY, code varchar(8) UNIQUE, tag uuid DEFAULT gen_random_uuid(),
  number bigint GENERATED ALWAYS AS IDENTITY (START 100 INCREMENT 10)
);
CREATE UNIQUE INDEX by_tag ON "Sites" (tag);
CREATE TABLE names (name text UNIQUE);
CREATE VIEW warm AS SELECT * FROM readings WHERE celsius > 20;
CREATE VIEW a_count (n) AS SELECT count(*) FROM warm;
ALTER TABLE readings ADD day date DEFAULT '2024-02-29';
COMMENT ON TABLE readings IS 'as they came'; COMMENT ON COLUMN readings.celsius IS 'in °C'; COMMENT ON VIEW warm IS 'above 20';

CREATE ANOMALY ENGINE jump ON readings INTO alerts TIME ts KEY (device) METRICS (celsius > prev(celsius) + 10 AS 'up');
CREATE CROSSSECTION ENGINE newest ON readings TIME ts KEY (device);

INSERT INTO readings VALUES
  ('2024-01-01 00:00:00.123+02', 1, 0.1, E'a\tb\nc\\', '\x00ff', '{"a": [1, null]}', 1.50, '1 mon 2 days'),
  ('2024-01-01 01:00', 1, 41, '', NULL, NULL, 1e-30, NULL), ('2024-01-01 01:00', 2, 25, 'deleted', NULL, NULL, NULL, NULL);
DELETE FROM readings WHERE device = 2;
INSERT INTO latest VALUES (1, 2.5), (2, DEFAULT);
INSERT INTO "Sites" (code) VALUES ('a'), (NULL);
INSERT INTO names VALUES ('x'), (NULL), (NULL);
