import datetime as dt

import psycopg
from psycopg import errors
from psycopg.types.json import Json, Jsonb

from plant import EVERY, NULLS, READINGS, WARNINGS, every, insert_every, refusal, same

conn = psycopg.connect(autocommit=True, options="-c TimeZone=Asia/Tokyo")
same(str(conn.info.timezone), "Asia/Tokyo")

conn.execute(insert_every("%b"), every(j=Json(EVERY["j"]), jb=Jsonb(EVERY["jb"])))
conn.execute(insert_every("%s"), NULLS)
for binary in (False, True):
    same(
        conn.execute("SELECT * FROM every", binary=binary).fetchall(), [every(), NULLS]
    )
    got = conn.execute(
        "SELECT ts - %s, ARRAY[i4, i2] FROM every WHERE i4 = ANY(%s) LIMIT %s",
        [dt.datetime(2024, 2, 27), [1, 40000], 1],
        binary=binary,
    )
    same(got.fetchall(), [(dt.timedelta(days=2, seconds=43200.125), [40000, -2])])

insert = "INSERT INTO sensor VALUES (%s, %s, %s)"


def failing_pipeline():
    with conn.pipeline():
        conn.execute(insert, READINGS[45])
        conn.execute(insert, (None, None, None))
        conn.execute(insert, READINGS[46])


refusal(errors.NotNullViolation, failing_pipeline)
same(conn.execute("SELECT count(*) FROM sensor").fetchone(), (0,))

with conn.pipeline():
    conn.cursor().executemany(insert, READINGS[:40])
    count = conn.execute("SELECT count(*) FROM sensor")
same(count.fetchone(), (40,))

with conn.transaction():
    with conn.cursor().copy("COPY sensor FROM STDIN") as copy:
        for row in READINGS[40:70]:
            copy.write_row(row)
    with conn.transaction():
        conn.execute(insert, READINGS[49])
        raise psycopg.Rollback()
    with conn.cursor().copy("COPY sensor FROM STDIN (FORMAT binary)") as copy:
        copy.set_types(["int4", "timestamp", "float4"])
        for row in READINGS[70:]:
            copy.write_row(row)

with conn.cursor().copy("COPY warnings TO STDOUT (FORMAT binary)") as copy:
    copy.set_types(["timestamp", "int4", "int4", "text"])
    same(list(copy.rows()), WARNINGS)

with conn.transaction(), conn.cursor("on_server") as cur:
    cur.execute("SELECT * FROM warnings WHERE metric = %s", ["hot"])
    same(cur.fetchmany(5) + cur.fetchall(), WARNINGS)

returned = conn.execute("INSERT INTO devices VALUES (%s, %s) RETURNING name", [1, "a"])
same(returned.fetchall(), [("new",)])
