-- Replaces the published rows of a theme in one level 3. state; theme; id; digest; rows: or NULL.
DELETE FROM dsp_pipeline.published_rows WHERE state = {state} AND theme = {theme} AND id = {id};
INSERT INTO dsp_pipeline.published_rows
SELECT {state}, {theme}, {id}, {digest}, {rows}::text WHERE {rows}::text IS NOT NULL
