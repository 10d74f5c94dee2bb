-- The withdrawn properties. former_key is NULL unless a change of key has lost track of one.
-- Parameters: none.
SELECT w.name AS id, w.reason, u.former_key, w.decided_at > u.decided_at AS is_repeated
FROM dsp_pipeline.withdrawal AS w
LEFT JOIN dsp_pipeline.unfollowed_withdrawal AS u ON u.id = w.name
WHERE w.kind = 'property' AND w.is_out
ORDER BY w.name
