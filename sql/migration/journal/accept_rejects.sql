-- Notes that rejects have passed the guard. table_name; judged: a condition on them;
-- is_confirmed: whether these and the earlier ones cease to count.
UPDATE dsp_pipeline.finding
SET accepted_at = CASE WHEN {is_confirmed} THEN 'epoch' ELSE now() END
WHERE table_name = {table_name} AND rejected
  AND (accepted_at IS NULL AND {judged} OR {is_confirmed} AND accepted_at > 'epoch')
