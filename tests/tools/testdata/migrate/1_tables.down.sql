DROP INDEX readings_by_time;
DROP TABLE readings, sensors;
