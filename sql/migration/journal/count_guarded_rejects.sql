-- The rejects that the guard has yet to pass, and those that it passed in the last 24 hours.
-- table_name; judged: a condition on the former.
SELECT count(*) FILTER (WHERE accepted_at IS NULL) AS rows,
       count(*) FILTER (WHERE accepted_at IS NOT NULL) AS earlier
FROM dsp_pipeline.finding AS f
WHERE table_name = {table_name} AND rejected
  AND (accepted_at IS NULL AND {judged} OR accepted_at > now() - interval '24 hours')
  -- A row that was deleted with its parent has been through the delete guard.
  AND NOT (reason = 'unknown_parent' AND EXISTS (
      SELECT FROM dsp_pipeline.journal AS entry
      WHERE entry.table_name = {table_name} AND entry.row_id = f.row_id AND entry.kind = 'delete'
        AND entry.changed_at BETWEEN f.first_seen_at - interval '24 hours' AND f.first_seen_at
  ))
