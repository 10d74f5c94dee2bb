-- The rejects that the guard has yet to pass, and those that it passed in the last 24 hours.
-- table_name; judged: a condition on the former; exempt: a condition on those that never count.
SELECT count(*) FILTER (WHERE accepted_at IS NULL) AS rows,
       count(*) FILTER (WHERE accepted_at IS NOT NULL) AS earlier
FROM dsp_pipeline.finding
WHERE table_name = {table_name} AND rejected
  AND (accepted_at IS NULL AND {judged} OR accepted_at > now() - interval '24 hours')
  AND NOT {exempt}
