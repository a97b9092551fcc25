from alembic import op

revision = "engine"
down_revision = "tables"


def upgrade() -> None:
    op.execute(
        "CREATE ANOMALY ENGINE hot ON readings INTO alerts TIME ts KEY (sensor) METRICS (celsius > 40)"
    )


def downgrade() -> None:
    op.execute("DROP ENGINE hot")
    op.drop_table("alerts")
