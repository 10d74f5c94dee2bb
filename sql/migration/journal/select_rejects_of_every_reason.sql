-- Some of the rejects and suspects. The reasons share the limit, so that a common one hides no other.
-- limit.
SELECT table_name AS "table", row_id AS id,
       CASE WHEN rejected THEN 'set aside' ELSE 'suspect' END AS status,
       reason, coalesce(detail, '') AS detail
FROM (
    SELECT * FROM dsp_pipeline.finding
    ORDER BY row_number() OVER (PARTITION BY table_name, rejected, reason ORDER BY row_id), rejected DESC, table_name, reason
    LIMIT {limit}
) AS chosen
ORDER BY rejected DESC, table_name, reason, row_id
