import asyncio
import json

import asyncpg

from plant import NULLS, READINGS, WARNINGS, every, insert_every, same


async def main():
    pool = await asyncpg.create_pool(min_size=2, max_size=2)
    async with pool.acquire() as listener, pool.acquire() as conn:
        heard = asyncio.Queue()
        await listener.add_listener("warnings", lambda *n: heard.put_nowait(n[-1]))

        row = every(j='{"a": [1]}', jb='{"a": [1]}')
        await conn.executemany(insert_every("${}"), [row, NULLS])
        same([tuple(r) for r in await conn.fetch("SELECT * FROM every")], [row, NULLS])

        await conn.executemany("INSERT INTO sensor VALUES ($1, $2, $3)", READINGS[:50])
        same(
            await conn.copy_records_to_table("sensor", records=READINGS[50:]), "COPY 50"
        )
        for offset, warning in enumerate(WARNINGS):
            payload = json.loads(await asyncio.wait_for(heard.get(), 100))
            same((payload["_offset"], payload["deviceid"]), (offset, warning[1]))

        # An array type makes the driver run its recursive query of pg_type.
        query = (
            "SELECT array_agg(temperature ORDER BY ts) FROM sensor WHERE ts = ANY($1)"
        )
        same(await conn.fetchval(query, [r[1] for r in READINGS[3:5]]), [3.0, 4.0])

        async with conn.transaction(isolation="repeatable_read", readonly=True):
            statement = await conn.prepare(
                "SELECT * FROM warnings WHERE type = $1 LIMIT $2"
            )
            same([t.name for t in statement.get_parameters()], ["int4", "int8"])
            same(
                [tuple(r) async for r in statement.cursor(0, 99, prefetch=4)], WARNINGS
            )

        try:
            await conn.execute("SELECT pg_sleep(1000)", timeout=0.5)
            raise AssertionError("no time-out")
        except asyncio.TimeoutError:
            same(await conn.fetchval("SELECT count(*) FROM warnings"), len(WARNINGS))

        # A cached statement is prepared again once its table has been replaced.
        for value, want in [("1", 1), ("'one'", "one")]:
            await conn.execute("DROP TABLE IF EXISTS replaced")
            await conn.execute(f"CREATE TABLE replaced AS SELECT {value} AS x")
            same(await conn.fetchval("SELECT x FROM replaced"), want)
        await conn.execute("SET application_name = 'borrowed'")

    # The pool has reset both connections.
    async with pool.acquire() as one, pool.acquire() as other:
        same(
            [await c.fetchval("SHOW application_name") for c in (one, other)], ["", ""]
        )
    await pool.close()


asyncio.run(main())
