-- Deletes a table's doomed rows and journals each, also those that only dsp-db has.
-- table; table_name; parent: an expression; measured: whether to record areas; awaits.
DELETE FROM dsp_pipeline.finding
WHERE table_name = {table_name} AND NOT rejected
  AND row_id IN (SELECT id FROM doomed WHERE table_name = {table_name});

-- A row that goes with its parent may still be at the source. As a reject it is tried again.
INSERT INTO dsp_pipeline.finding (table_name, row_id, step, rejected, reason, detail)
SELECT table_name, id, 'load', true, 'unknown_parent', orphaned || ' was deleted'
FROM doomed
WHERE table_name = {table_name} AND orphaned IS NOT NULL;

WITH deleted AS (
    DELETE FROM {table}
    WHERE id IN (SELECT id FROM doomed WHERE table_name = {table_name})
    RETURNING id, {parent} AS parent,
              CASE WHEN {measured} THEN dsp_pipeline.area_m2_or_null(geom) END AS area
)
INSERT INTO dsp_pipeline.journal (table_name, row_id, kind, parent_before, area_before_m2, awaits)
SELECT table_name, id, 'delete', coalesce(deleted.parent, last_parent), deleted.area, {awaits}
FROM doomed
LEFT JOIN deleted USING (id)
WHERE table_name = {table_name}
