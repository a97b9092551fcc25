CREATE ANOMALY ENGINE hot ON readings INTO alerts TIME ts KEY (sensor) METRICS (celsius > 40);
