-- The number of rejects and suspects, and a digest that changes with any of them. Parameters: none.
SELECT count(*), coalesce(sum(hashtextextended((table_name, row_id, rejected, reason, detail)::text, 0)), 0)::text
FROM dsp_pipeline.finding
