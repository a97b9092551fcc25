import pandas as pd
import sqlalchemy as sa

from plant import READINGS, WARNINGS, same

engine = sa.create_engine("postgresql+psycopg2://")
readings = pd.DataFrame(READINGS, columns=["deviceid", "ts", "temperature"])
readings[:50].to_sql("sensor", engine, if_exists="append", index=False)
readings[50:].to_sql("sensor", engine, if_exists="append", index=False, method="multi")

pd.testing.assert_frame_equal(pd.read_sql("sensor", engine), readings)
alerts = pd.read_sql("SELECT * FROM warnings WHERE type = %s", engine, params=(0,))
same(list(alerts.itertuples(index=False, name=None)), WARNINGS)

# pandas makes this table itself, and the second time drops it first.
summary = pd.read_sql(
    """SELECT deviceid, max(temperature) AS peak, true AS checked, max(ts) AS newest,
              'zone ' || deviceid AS zone
       FROM sensor GROUP BY 1 ORDER BY 1""",
    engine,
)
for _ in range(2):
    summary.to_sql("summary", engine, if_exists="replace", index=False)
pd.testing.assert_frame_equal(pd.read_sql_table("summary", engine), summary)

# By default pandas writes the frame's index as a column, and asks for an index on it.
summary.to_sql("indexed", engine)
same(list(pd.read_sql_table("indexed", engine)["index"]), list(range(len(summary))))
