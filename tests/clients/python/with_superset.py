"""usage: with_superset.py SUPERSET_URL DATABASE_URL"""

import json
import sys
import urllib.error
import urllib.request

from plant import same

url, database_url = sys.argv[1:]
headers = {"Content-Type": "application/json"}
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def call(path, **body):
    data = json.dumps(body).encode() if body else None
    try:
        return json.load(
            opener.open(urllib.request.Request(f"{url}/api/v1/{path}", data, headers))
        )
    except urllib.error.HTTPError as error:
        sys.exit(f"{path}: {error.code} {error.read().decode()}")


login = call("security/login", username="admin", password="admin", provider="db")
headers["Authorization"] = "Bearer " + login["access_token"]

database = call("database/", database_name="tocsin", sqlalchemy_uri=database_url)["id"]
assert "public" in call(f"database/{database}/schemas/")["result"]
tables = call(f"database/{database}/tables/?q=(schema_name:public)")["result"]
same(
    [t["value"] for t in tables], ["devices", "every", "hottest", "sensor", "warnings"]
)

dataset = call("dataset/", database=database, schema="public", table_name="warnings")[
    "id"
]
columns = call(f"dataset/{dataset}")["result"]["columns"]
same([c["column_name"] for c in columns if c["is_dttm"]], ["ts"])

minute = {
    "columnType": "BASE_AXIS",
    "expressionType": "SQL",
    "sqlExpression": "ts",
    "label": "ts",
    "timeGrain": "PT1M",
}
chart = call(
    "chart/data",
    datasource={"id": dataset, "type": "table"},
    queries=[
        {
            "columns": [minute, "deviceid"],
            "metrics": ["count"],
            "filters": [
                {"col": "ts", "op": "TEMPORAL_RANGE", "val": "2024-01-01 : 2024-01-02"}
            ],
            "row_limit": 1000,
        }
    ],
)
midnight = 1704067200000  # 2024-01-01, in milliseconds
same(
    sorted(
        (p["ts"] - midnight, p["deviceid"], p["count"])
        for p in chart["result"][0]["data"]
    ),
    [(0, 0, 4), (0, 1, 5), (60000, 0, 4), (60000, 1, 5)],
)
