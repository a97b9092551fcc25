-- +goose Up
CREATE ANOMALY ENGINE hot ON readings INTO alerts TIME ts KEY (sensor) METRICS (celsius > 40);

-- +goose Down
DROP ENGINE hot;
DROP TABLE alerts;
