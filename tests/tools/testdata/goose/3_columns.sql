-- +goose Up
ALTER TABLE sensors RENAME name TO label;
ALTER TABLE sensors DROP note, ADD high int CHECK (high > 0);
UPDATE sensors SET high = 40;
ALTER TABLE sensors ALTER high SET NOT NULL, ALTER high SET DEFAULT 50;

-- +goose Down
ALTER TABLE sensors DROP high, ADD note text;
ALTER TABLE sensors RENAME label TO name;
