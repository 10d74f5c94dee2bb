-- geo-target's account of the source: the rows that it holds, and those that it set aside.
-- An older version of a row that is now set aside is not compared.
-- table; table_name; digest; condition; reject_condition.
SELECT id::text, {digest}::numeric
FROM {table}
WHERE {condition} AND NOT EXISTS (
    SELECT FROM dsp_pipeline.finding AS f
    WHERE f.table_name = {table_name} AND f.row_id = {table}.id AND f.step = 'load' AND f.rejected
      AND f.reason <> 'repeated_key'
)
UNION ALL
SELECT row_id, digest
FROM dsp_pipeline.finding
WHERE table_name = {table_name} AND step = 'load' AND digest IS NOT NULL AND {reject_condition}
