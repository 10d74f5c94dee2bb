from alembic import op

from dsp_pipeline.db.sql import statement

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    connection = op.get_bind()
    connection.exec_driver_sql(statement("portal/revisions/geo_target_0003_guard").as_string())
    connection.exec_driver_sql(statement("portal/revisions/geo_target_0003_columns").as_string())
    connection.exec_driver_sql(statement("portal/revisions/geo_target_0003_restores").as_string())
