from alembic import op

from dsp_pipeline.db.sql import statement

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.get_bind().exec_driver_sql(statement("portal/revisions/geo_target_0003").as_string())
