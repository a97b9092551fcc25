import datetime as dt
import os

import pyodbc

from plant import EVERY, NULLS, READINGS, WARNINGS, every, insert_every, refusal, same

conn = pyodbc.connect(
    "Driver={{PostgreSQL Unicode}};Server={PGHOST};Port={PGPORT};Database={PGDATABASE};"
    "Uid={PGUSER};Pwd={PGPASSWORD};BoolsAsChar=0;UseDeclareFetch=1;Fetch=5".format(
        **os.environ
    )
)
cur = conn.cursor()

same(
    sorted((r.table_name, r.table_type) for r in cur.tables(schema="public")),
    [
        ("devices", "TABLE"),
        ("every", "TABLE"),
        ("hottest", "VIEW"),
        ("sensor", "TABLE"),
        ("warnings", "TABLE"),
    ],
)
same(
    [(r.column_name, r.type_name, r.nullable) for r in cur.columns("sensor")],
    [("deviceid", "int4", 0), ("ts", "timestamp", 1), ("temperature", "float4", 1)],
)
sizes = {r.column_name: (r.column_size, r.decimal_digits) for r in cur.columns("every")}
same((sizes["n"], sizes["v"][0]), ((10, 2), 8))
same([(r[3], r[4]) for r in cur.primaryKeys("devices")], [("site", 1), ("id", 2)])

# ODBC has no JSON and no time zones.
row = every(
    tz=dt.datetime(2024, 2, 29, 10),
    u=str(EVERY["u"]).upper(),
    j='{"a": [1]}',
    jb='{"a": [1]}',
)
cur.execute(insert_every("?"), row)
cur.execute("INSERT INTO every (b) VALUES (?)", None)
same([tuple(r) for r in cur.execute("SELECT * FROM every")], [row, NULLS])

cur.executemany("INSERT INTO sensor VALUES (?, ?, ?)", READINGS)
# The driver sets a savepoint before each statement, so the transaction survives.
error = refusal(pyodbc.Error, lambda: cur.execute("SELECT nothing FROM sensor"))
same(error.args[0], "42703")
conn.commit()

alerts = cur.execute("SELECT * FROM warnings WHERE metric = ?", "hot")
same([tuple(r) for r in alerts], WARNINGS)
