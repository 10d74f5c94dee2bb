-- The rows deleted in the last day, leaving out confirmed deletes and withdrawals, and how many
-- have come back.
-- table; table_name; confirmed_at; state: NULL for the whole country.
SELECT count(*) AS deleted, count(*) FILTER (WHERE EXISTS (SELECT FROM {table} WHERE id = row_id)) AS back
FROM (
    SELECT DISTINCT row_id
    FROM dsp_pipeline.journal
    WHERE changed_at > greatest(now() - interval '24 hours', {confirmed_at}::timestamptz)
      AND table_name = {table_name} AND kind = 'delete'
      AND ({state}::text IS NULL OR EXISTS (
          SELECT FROM dsp.territory_level_3
          WHERE parent_id = {state} AND id = CASE
              WHEN table_name = 'area_of_interest' THEN parent_before
              ELSE (SELECT territory_level_3_id FROM dsp.area_of_interest WHERE id = parent_before)
          END
      ))
      AND NOT EXISTS (
          SELECT FROM dsp_pipeline.withdrawal AS w
          WHERE w.kind = 'property'
            AND w.name = CASE WHEN table_name = 'area_of_interest' THEN row_id ELSE parent_before END
      )
) AS recent
