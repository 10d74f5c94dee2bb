-- Each table has its own, as an overlap is sought only within a table. index; table_name.
DROP INDEX IF EXISTS dsp_pipeline.{index};
CREATE INDEX {index} ON dsp_pipeline.surface USING gist (geom)
-- Without the test of geom, the planner may read this whole index to find a few ids.
WHERE table_name = {table_name} AND geom IS NOT NULL
