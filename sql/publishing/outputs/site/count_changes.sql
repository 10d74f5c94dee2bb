-- What the last days' changes to a table did in some territories.
-- members: level, id and a level 3 id; table_name; level_3: of `parent`; days.
WITH entry AS (
    SELECT level, id, seq, (changed_at AT TIME ZONE 'UTC')::date AS day, row_id, kind,
           bool_or(is_before) AS was_there, bool_or(NOT is_before) AS is_there
    FROM dsp_pipeline.journal
    CROSS JOIN LATERAL (VALUES (true, parent_before), (false, parent_after)) AS side (is_before, parent)
    JOIN (VALUES {members}) AS member (level, id, level_3) ON level_3 = {level_3}
    WHERE table_name = {table_name} AND changed_at >= current_date - {days}
      AND kind = ANY (ARRAY['update', CASE WHEN is_before THEN 'delete' ELSE 'insert' END])
      -- As for `dsp changes`, a new update date alone is no change.
      AND changed_columns IS DISTINCT FROM ARRAY['updated_at']
    GROUP BY level, id, seq
)
SELECT level, id, day::text,
       count(DISTINCT row_id) FILTER (WHERE kind = 'insert') AS added,
       count(DISTINCT row_id) FILTER (WHERE was_there AND is_there) AS edited,
       count(DISTINCT row_id) FILTER (WHERE kind = 'delete') AS removed,
       count(DISTINCT row_id) FILTER (WHERE kind = 'update' AND NOT was_there) AS moved_in,
       count(DISTINCT row_id) FILTER (WHERE kind = 'update' AND NOT is_there) AS moved_out
FROM entry
GROUP BY level, id, day
ORDER BY day
