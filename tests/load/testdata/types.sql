COPY (FROM (VALUES
  (1, timestamptz '2024-03-04 08:15:00.5+01', 40.1::float, 1.5::decimal(6,2), ' 03/04/2024', '\x00\xff'::blob, [1, 2]),
  (2, NULL, '-inf'::float, NULL, '', NULL, NULL)
) t (id, ts, value, price, site, raw, tags)) TO 'types.parquet';
