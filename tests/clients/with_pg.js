"use strict";
const assert = require("node:assert/strict");
const { Pool } = require("pg");
const Cursor = require("pg-cursor");

const readings = Array.from({ length: 100 }, (_, i) => [i % 2, new Date(Date.UTC(2024, 0, 1, 0, 0, i)), i % 50]);
const warnings = readings.filter((r) => r[2] > 40).map(([deviceid, ts]) => ({ ts, deviceid, type: 0, metric: "hot" }));

// The driver keeps bigint and numeric as strings.
const every = [
  true, -2, 40000, "5000000000", 1.5, 0.1, "-1234.50", "it's 25 °C", "pump", new Date("2024-02-29Z"), "23:59:58",
  new Date("2024-02-29T12:00:00.125Z"), new Date("2024-02-29T12:00:00+02:00"), "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
  Buffer.from([0, 255, 92]), { a: [1] }, { a: [1] },
];
const nulls = every.map(() => null);

async function main() {
  const pool = new Pool();
  const listener = await pool.connect();
  const heard = [];
  const allHeard = new Promise((resolve) =>
    listener.on("notification", (n) => heard.push(JSON.parse(n.payload)) === warnings.length && resolve()));
  await listener.query("LISTEN warnings");

  const client = await pool.connect();
  for (const values of [every, nulls]) {
    await client.query(`INSERT INTO every VALUES (${values.map((_, i) => `$${i + 1}`)})`, values);
  }
  assert.deepEqual((await client.query({ text: "SELECT * FROM every", rowMode: "array" })).rows, [every, nulls]);

  await client.query("BEGIN");
  for (const values of readings) {
    const result = await client.query({ name: "put", text: "INSERT INTO sensor VALUES ($1, $2, $3)", values });
    assert.equal(result.rowCount, 1);
  }
  await client.query("COMMIT");
  await allHeard;
  assert.deepEqual(heard.map((n) => [n._offset, n.deviceid]), warnings.map((w, i) => [i, w.deviceid]));

  const cursor = client.query(new Cursor("SELECT * FROM warnings WHERE deviceid = ANY($1)", [[0, 1]]));
  assert.deepEqual([await cursor.read(5), await cursor.read(100)], [warnings.slice(0, 5), warnings.slice(5)]);
  await cursor.close();

  await assert.rejects(client.query("SELECT nothing FROM sensor WHERE deviceid = $1", [1]), { code: "42703", position: "8" });
  const results = await client.query("SELECT 1 AS a; SELECT peak FROM hottest ORDER BY deviceid");
  assert.deepEqual(results.map((r) => r.rows), [[{ a: 1 }], [{ peak: 48 }, { peak: 49 }]]);

  client.release();
  listener.release();
  await pool.end();
}

main();
