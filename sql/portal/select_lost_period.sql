-- The period around a time whose history a restore has lost. time.
SELECT lost_after, coalesce(mended_at, now()) AS until
FROM dsp_pipeline.restore
WHERE lost_after < {time} AND {time} < coalesce(mended_at, 'infinity')
ORDER BY lost_after
