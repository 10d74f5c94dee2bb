from urllib.parse import quote

from alembic import op
from sqlalchemy import text

from dsp_pipeline.db.sql import statement

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    connection = op.get_bind()
    with_index = text("SELECT state FROM dsp_pipeline.change_index WHERE etag IS DISTINCT FROM ''")
    states = connection.scalars(with_index).all()
    connection.exec_driver_sql(statement("portal/revisions/dsp_db_0003").as_string())
    # An index had no record of its key, which SQL cannot spell.
    insert = text("INSERT INTO dsp_pipeline.ledger VALUES (:key, 'changes', 2, :state)")
    for state in states:
        folder = quote(state, safe="") if state.strip(".") else "%2E" * len(state)
        connection.execute(insert, {"key": f"changes/{folder}/index.json", "state": state})
