import sqlalchemy as sa

from plant import EVERY, NULLS, READINGS, WARNINGS, every, same

assert int(sa.__version__.split(".")[0]) >= 2, sa.__version__

for driver in ("psycopg", "psycopg2"):
    engine = sa.create_engine(f"postgresql+{driver}://")
    inspector = sa.inspect(engine)
    same(inspector.default_schema_name, "public")
    assert "public" in inspector.get_schema_names()
    same(
        sorted(inspector.get_table_names()), ["devices", "every", "sensor", "warnings"]
    )
    same(inspector.get_view_names(), ["hottest"])
    assert "max(" in inspector.get_view_definition("hottest")
    same([inspector.has_table(name) for name in ("sensor", "nothing")], [True, False])
    same(inspector.get_pk_constraint("devices")["constrained_columns"], ["site", "id"])
    same(inspector.get_pk_constraint("sensor")["constrained_columns"], [])
    same(inspector.get_indexes("devices") + inspector.get_foreign_keys("devices"), [])
    same(
        [
            (c["name"], c["type"].compile(engine.dialect), c["nullable"], c["default"])
            for c in inspector.get_columns("devices") + inspector.get_columns("hottest")
        ],
        [
            ("id", "INTEGER", False, None),
            ("site", "TEXT", False, None),
            ("name", "VARCHAR(20)", True, "'new'::character varying"),
            ("Added", "TIMESTAMP WITH TIME ZONE", True, "now()"),
            ("deviceid", "INTEGER", True, None),
            ("peak", "REAL", True, None),
        ],
    )

metadata = sa.MetaData()
metadata.reflect(engine, views=True)
tables = metadata.tables
with engine.begin() as conn:
    conn.execute(tables["every"].insert(), EVERY)
    conn.execute(tables["every"].insert().values(b=None))
    same([tuple(r) for r in conn.execute(tables["every"].select())], [every(), NULLS])
    names = tables["sensor"].c.keys()
    conn.execute(tables["sensor"].insert(), [dict(zip(names, r)) for r in READINGS])

with engine.connect() as conn:
    streamed = conn.execution_options(yield_per=5).execute(tables["warnings"].select())
    same([tuple(r) for r in streamed], WARNINGS)

limits = sa.Table(
    "limits",
    sa.MetaData(),
    sa.Column("site", sa.String(10), primary_key=True),
    sa.Column("degrees", sa.Float),
)
limits.metadata.create_all(engine)
with engine.begin() as conn:
    conn.execute(limits.insert().values(site="north", degrees=40))
    raised = limits.update().values(degrees=limits.c.degrees + 5).returning(limits)
    same(conn.execute(raised).all(), [("north", 45.0)])
limits.metadata.drop_all(engine)
