import sqlalchemy as sa
from alembic import op

revision = "columns"
down_revision = "engine"


def upgrade() -> None:
    op.alter_column("sensors", "name", new_column_name="label")
    op.drop_column("sensors", "note")
    op.add_column("sensors", sa.Column("high", sa.Integer))
    op.execute("UPDATE sensors SET high = 40")
    op.alter_column("sensors", "high", nullable=False, server_default="50")
    op.create_check_constraint("positive", "sensors", "high > 0")

    # What autogenerate goes by.
    found = sa.inspect(op.get_bind())
    assert [c["name"] for c in found.get_columns("sensors")] == ["id", "label", "high"]
    assert [c["column_names"] for c in found.get_unique_constraints("sensors")] == [
        ["label"]
    ]
    assert [c["sqltext"] for c in found.get_check_constraints("sensors")] == [
        "high > 0"
    ]


def downgrade() -> None:
    op.drop_constraint("positive", "sensors")
    op.drop_column("sensors", "high")
    op.add_column("sensors", sa.Column("note", sa.Text))
    op.alter_column("sensors", "label", new_column_name="name")
