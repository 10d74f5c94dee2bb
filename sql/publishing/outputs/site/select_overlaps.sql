-- The figures and overlaps of some properties of a level 3, as JSON. id; ids; screening: an expression on t;
-- shared: spell_shape of `geom`. Properties with one outline share one list, which also names each of them.
-- The statistics follow a delete or a withdrawal a moment later, so those are left out here.
WITH public AS NOT MATERIALIZED (
    SELECT id::text, territory_level_3_id, geom FROM dsp.area_of_interest AS a
    WHERE NOT EXISTS (
        SELECT FROM dsp_pipeline.withdrawal WHERE kind = 'property' AND is_out AND name = a.id
    )
), property AS (
    SELECT id, t.area, t.overlap_area, t.outside_area, t.is_identical,
           min(id COLLATE "C") OVER (PARTITION BY coalesce(s.outline::text, id), t.area IS NULL) AS list,
           -- A page shows the figures only beside the outline that they were computed from.
           CASE WHEN NOT EXISTS (
               SELECT FROM dsp_pipeline.statistics_due
               WHERE stage IN ('read', 'overlaps', 'figures', 'screen') AND table_name = 'area_of_interest' AND row_id = public.id
           ) THEN coalesce(left(md5(public.geom::bytea), 8), '') END AS digest
    FROM public
    LEFT JOIN dsp_statistics.property AS t USING (id)
    LEFT JOIN (SELECT id, outline FROM dsp_pipeline.surface WHERE table_name = 'area_of_interest') AS s USING (id)
    WHERE id = ANY ({ids}::text[])
), pair AS MATERIALIZED (
    SELECT t.id AS list, pair.other_id, pair.area, pair.share, nullif(other.territory_level_3_id, {id}) AS elsewhere
    FROM property AS t
    CROSS JOIN LATERAL (
        SELECT second_id, area, first_share FROM dsp_statistics.overlap WHERE first_id = t.id
        UNION ALL
        SELECT first_id, area, second_share FROM dsp_statistics.overlap WHERE second_id = t.id
        UNION ALL
        SELECT t.id, t.area, 1 WHERE t.is_identical
    ) AS pair (other_id, area, share)
    JOIN public AS other ON other.id = other_id
    WHERE t.id = t.list
), list AS (
    SELECT list, to_json(array_agg(
        -- The map has no outline from another municipality, so it gets the shared ground.
        ARRAY[other_id, area::text, share::text, elsewhere, CASE WHEN elsewhere IS NOT NULL THEN (
            SELECT {shared} FROM (
                SELECT geom FROM dsp_statistics.overlap WHERE (first_id, second_id) = (list, other_id)
                UNION ALL
                SELECT geom FROM dsp_statistics.overlap WHERE (first_id, second_id) = (other_id, list)
            ) AS ground
        ) END] ORDER BY area DESC, other_id COLLATE "C"
    )) AS pairs
    FROM pair
    GROUP BY list
)
SELECT concat(
    '{{"properties":{{', (
        SELECT string_agg(concat(to_json(t.id), ':', (
            SELECT to_json(entry) FROM (
                SELECT t.digest, t.area, t.overlap_area AS shared, t.outside_area AS outside, t.list, {screening} AS screening
            ) AS entry
        )), ',' ORDER BY t.id COLLATE "C")
        FROM property AS t
    ),
    '}},"lists":{{', (SELECT string_agg(concat(to_json(list), ':', pairs), ',' ORDER BY list COLLATE "C") FROM list), '}}}}'
)
