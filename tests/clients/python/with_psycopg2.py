import io
import select

import psycopg2
from psycopg2 import errors, extras

from plant import EVERY, NULLS, READINGS, WARNINGS, every, insert_every, refusal, same

extras.register_uuid()
listener = psycopg2.connect("")
listener.autocommit = True
listener.cursor().execute("LISTEN warnings")

conn = psycopg2.connect("")
with conn, conn.cursor() as cur:
    json = extras.Json(EVERY["j"])
    cur.executemany(insert_every("%s"), [every(j=json, jb=json), NULLS])
    cur.execute("SELECT * FROM every")
    rows = [tuple(bytes(x) if isinstance(x, memoryview) else x for x in r) for r in cur]
    same(rows, [every(), NULLS])
    same([(c.precision, c.scale) for c in cur.description if c.name == "n"], [(10, 2)])

    extras.execute_values(cur, "INSERT INTO sensor VALUES %s", READINGS[:50])
    lines = "".join(f"{d},{ts},{degrees}\n" for d, ts, degrees in READINGS[50:])
    cur.copy_expert("COPY sensor FROM STDIN (FORMAT csv)", io.StringIO(lines))
    same(cur.rowcount, 50)

while len(listener.notifies) < len(WARNINGS):
    assert select.select([listener], [], [], 100)[0], "no notification"
    listener.poll()
same({n.channel for n in listener.notifies}, {"warnings"})

with conn, conn.cursor("on_server") as cur:
    cur.itersize = 5
    cur.execute("SELECT * FROM warnings WHERE deviceid IN %s", [(0, 1)])
    same(list(cur), WARNINGS)

cur = conn.cursor()
cur.execute("INSERT INTO sensor VALUES (9, now(), 99)")
error = refusal(
    errors.NotNullViolation, lambda: cur.execute("INSERT INTO sensor VALUES (NULL)")
)
same((error.diag.table_name, error.diag.column_name), ("sensor", "deviceid"))
refusal(errors.InFailedSqlTransaction, lambda: cur.execute("SELECT 1"))
conn.rollback()

conn.set_session(isolation_level="REPEATABLE READ", readonly=True)
refusal(errors.ReadOnlySqlTransaction, lambda: cur.execute("TRUNCATE sensor"))
conn.reset()
cur.execute("SELECT deviceid, peak FROM hottest WHERE deviceid = ANY(%s)", [[1, 5]])
same(cur.fetchall(), [(1, 49.0)])
