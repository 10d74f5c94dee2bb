-- The rows of a change file. A delete has only its key. table; keys, kinds: one for each row;
-- columns: of k for the key, and of t for the rest; same_key.
(
    SELECT {columns}, change.kind AS __change__
    FROM unnest({keys}::jsonb[], {kinds}::text[]) AS change (key, kind)
    CROSS JOIN LATERAL jsonb_populate_record(NULL::{table}, change.key) AS k
    -- LIMIT keeps this an index look-up, so the cost does not grow with the table.
    LEFT JOIN LATERAL (
        SELECT * FROM {table} AS t WHERE {same_key} AND change.kind <> 'delete' LIMIT 1
    ) AS t ON true
)
