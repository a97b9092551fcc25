-- Each of these depends on something that was saved.
INSERT INTO kinds SELECT *, 8 FROM keyed_kinds;
INSERT INTO keyed_kinds SELECT * FROM keyed_kinds;
INSERT INTO devices (id, name) VALUES (1, 'other'), (4, 'valve') ON CONFLICT DO NOTHING;
INSERT INTO emptied VALUES (3);
INSERT INTO fed VALUES (3);
CREATE ANOMALY ENGINE gone ON counts INTO returned TIME n METRICS (cumsum(n) < 4)
  WITH (snapshot_dir = 'snapshots', snapshot_interval = 1000);
INSERT INTO counts VALUES (4);
