import sqlalchemy as sa
from alembic import context

url = context.get_x_argument(as_dictionary=True)["url"].replace(
    "postgres://", "postgresql+psycopg2://"
)
with sa.create_engine(url).connect() as connection:
    context.configure(connection=connection)
    with context.begin_transaction():
        context.run_migrations()
