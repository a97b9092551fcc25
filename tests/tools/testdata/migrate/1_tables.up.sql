CREATE TABLE sensors (id serial PRIMARY KEY, name text NOT NULL UNIQUE, note text);
CREATE TABLE readings (ts timestamptz NOT NULL, sensor int, celsius numeric);
CREATE INDEX readings_by_time ON readings (ts);
INSERT INTO sensors (name) VALUES ('boiler');
