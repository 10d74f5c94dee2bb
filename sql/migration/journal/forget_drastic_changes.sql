-- Removes the drastic changes that no longer count. table; table_name; is_confirmed;
-- among: the condition on the rows that a confirmation is about.
DELETE FROM dsp_pipeline.drastic_change AS drastic
WHERE table_name = {table_name}
  AND (changed_at <= now() - interval '24 hours'
       OR {is_confirmed}
          AND NOT EXISTS (SELECT FROM {table} WHERE id = drastic.row_id AND ({among}) IS NOT TRUE))
