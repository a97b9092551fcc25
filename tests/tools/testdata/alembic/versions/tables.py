import sqlalchemy as sa
from alembic import op

revision = "tables"
down_revision = None


def upgrade() -> None:
    sensors = op.create_table(
        "sensors",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sa.Column("note", sa.Text, comment="to be dropped"),
    )
    op.create_table(
        "readings",
        sa.Column("ts", sa.DateTime(timezone=True), nullable=False, index=True),
        sa.Column("sensor", sa.Integer),
        sa.Column("celsius", sa.Numeric),
    )
    op.bulk_insert(sensors, [{"name": "boiler"}])


def downgrade() -> None:
    op.drop_index("ix_readings_ts")
    op.drop_table("readings")
    op.drop_table("sensors")
