-- Rows whose parent geo-target does not have, less known rejects.
-- table; table_name; link: the column; parent: its table.
SELECT id::text
FROM {table} AS child
WHERE child.{link} IS NOT NULL
  AND NOT EXISTS (SELECT FROM {parent} AS parent WHERE parent.id = child.{link})
  AND NOT EXISTS (
      SELECT FROM dsp_pipeline.finding AS f
      WHERE f.table_name = {table_name} AND f.row_id = child.id AND f.step = 'load' AND f.rejected
        AND f.reason <> 'repeated_key'
  )
