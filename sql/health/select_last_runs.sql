-- The last three runs of each job, the latest first, and the last one that was done or failed. Also
-- the last whole migration or reconciliation if it failed.
-- killed: the ids of runs whose process has gone. One of them that has an end has not been killed.
WITH run AS (
    SELECT job, partition, started_at, ended_at,
           CASE WHEN error = 'cancelled' THEN error
                WHEN error IS NOT NULL OR is_killed THEN 'failed'
                WHEN ended_at IS NULL THEN 'running'
                ELSE 'done' END AS result,
           CASE WHEN is_killed THEN 'Its process was killed, or has lost dsp-db. Run it again.'
                ELSE nullif(error, 'cancelled') END AS error
    FROM dsp_pipeline.run, LATERAL (SELECT ended_at IS NULL AND id = ANY ({killed}::text[])) AS k (is_killed)
)
SELECT job, partition, started_at, round(extract(epoch FROM ended_at - started_at)::numeric, 1) AS seconds, result, error
FROM (
    SELECT *, row_number() OVER (PARTITION BY job ORDER BY started_at DESC) AS age,
           row_number() OVER (PARTITION BY job, is_finished ORDER BY started_at DESC) AS finished_age,
           row_number() OVER (PARTITION BY job, partition, is_finished ORDER BY started_at DESC) AS own_age
    FROM run, LATERAL (SELECT result IN ('done', 'failed')) AS f (is_finished)
) AS run
WHERE age <= 3
   OR is_finished AND finished_age = 1
   OR job IN ('migration', 'reconciliation') AND partition = 'all' AND own_age = 1 AND result = 'failed'
ORDER BY started_at DESC
