-- Rejects first. condition; limit: or NULL.
SELECT table_name AS "table", row_id AS id,
       CASE WHEN rejected THEN 'set aside' ELSE 'suspect' END AS status,
       reason, coalesce(detail, '') AS detail, first_seen_at AS since
FROM dsp_pipeline.finding
WHERE {condition}
ORDER BY rejected DESC, table_name, reason, row_id
LIMIT {limit}
