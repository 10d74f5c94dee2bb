-- What the reports show of a municipality's properties, as JSON in parts. Their count is the least power of two
-- that keeps the average part under max_bytes. table; within; ids, fingerprints: one entry per property;
-- names, cells: the columns; stored: the geometry; geometry: the same in degrees;
-- features: a query for property, theme and shape.
WITH themes AS (
    SELECT property AS dsp_pipeline_id,
           '{{' || string_agg(concat(to_json(theme), ':', shapes), ',' ORDER BY theme COLLATE "C") || '}}' AS dsp_pipeline_themes
    FROM (
        SELECT property, theme, array_to_json(array_agg(shape ORDER BY shape COLLATE "C")) AS shapes
        FROM ({features}) AS feature (property, theme, shape)
        WHERE shape IS NOT NULL
        GROUP BY property, theme
    ) AS by_theme
    GROUP BY property
), property AS MATERIALIZED (
    SELECT dsp_pipeline_id AS id, dsp_pipeline_fingerprint AS fingerprint, concat(
        to_json(dsp_pipeline_id),
        ':{{"values":', to_json(ARRAY[{cells}]::text[]),
        ',"digest":"', left(md5({stored}::bytea), 8),
        '","outline":"', replace(encode(ST_AsBinary(ST_ForcePolygonCCW({geometry}), 'NDR'), 'base64'), E'\n', ''),
        '","changed":"', (
            SELECT (max(changed_at) AT TIME ZONE 'UTC')::date FROM dsp_pipeline.journal
            WHERE table_name = 'area_of_interest' AND row_id = dsp_pipeline_id
              AND (kind = 'insert' OR kind = 'update' AND 'geom' = ANY (changed_columns))
        ),
        '","themes":', coalesce(dsp_pipeline_themes, '{{}}'), '}}'
    ) AS entry
    FROM {table} AS t
    JOIN unnest({ids}::text[], {fingerprints}::bigint[]) AS known (dsp_pipeline_id, dsp_pipeline_fingerprint)
        ON dsp_pipeline_id = t.id::text
    LEFT JOIN themes USING (dsp_pipeline_id)
    WHERE {within}
), split AS (
    SELECT 1 << ceil(log(2, greatest(1, least(count(*), sum(octet_length(entry))::numeric / {max_bytes}))))::int AS parts
    FROM property
), history AS (
    SELECT CASE WHEN bool_and(since IS NOT NULL) THEN (max(since) AT TIME ZONE 'UTC')::date END AS since
    FROM dsp_pipeline.history_start WHERE table_name IN ('', 'area_of_interest')
)
SELECT part, (SELECT parts FROM split) AS parts, concat(
    '{{"columns":', to_json({names}::text[]), ',"history_since":"', (SELECT since FROM history), '","properties":{{',
    string_agg(entry, ',' ORDER BY id COLLATE "C"), '}}}}'
) AS details
FROM generate_series(0, (SELECT parts FROM split) - 1) AS part
LEFT JOIN property ON fingerprint % (SELECT parts FROM split) = part
GROUP BY part
ORDER BY part
