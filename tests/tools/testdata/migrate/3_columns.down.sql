ALTER TABLE sensors DROP high, ADD note text;
ALTER TABLE sensors RENAME label TO name;
