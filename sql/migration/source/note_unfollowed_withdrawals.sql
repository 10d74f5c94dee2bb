-- Notes the withdrawn properties, whose ids a change of key has put in doubt. former_key; key.
INSERT INTO dsp_pipeline.unfollowed_withdrawal
SELECT name, decided_at, {former_key} FROM dsp_pipeline.withdrawal WHERE kind = 'property' AND is_out
ON CONFLICT DO NOTHING;
-- Where the key was only changed back, the id holds again.
DELETE FROM dsp_pipeline.unfollowed_withdrawal WHERE former_key = {key}
