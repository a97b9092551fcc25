-- These come after the checkpoints, so a start must replay them.
ALTER ENGINE rollup RESET KEY (1);
INSERT INTO devices (id, name) VALUES (3, 'fan');
DELETE FROM devices WHERE id = 2;
INSERT INTO counts VALUES (2);
INSERT INTO fed VALUES (2);
