-- The figures and overlaps of some properties of a level 3, as JSON by id. id; is_in_part: about t;
-- most: how many of a property's overlaps are listed, besides their count; screening: NULL, or a comma and JSON.
-- The statistics follow a delete or a withdrawal a moment later, so those are left out here.
WITH public AS NOT MATERIALIZED (
    SELECT id::text, territory_level_3_id FROM dsp.area_of_interest AS a
    WHERE NOT EXISTS (
        SELECT FROM dsp_pipeline.withdrawal WHERE kind = 'property' AND is_out AND name = a.id
    )
)
SELECT '{{' || coalesce(string_agg(concat(
    to_json(t.id), ':[', to_json(ARRAY[t.area, t.net_area, t.overlap_area, t.outside_area]), ',[', listed.pairs, '],', coalesce(listed.total, 0), {screening}, ']'
), ',' ORDER BY t.id COLLATE "C"), '') || '}}'
FROM dsp_statistics.property AS t
JOIN public USING (id)
CROSS JOIN LATERAL (
    SELECT max(total) AS total, string_agg(
        to_json(ARRAY[other_id, area::text, share::text, elsewhere])::text, ',' ORDER BY area DESC, other_id COLLATE "C"
    ) AS pairs
    FROM (
        SELECT pair.*, nullif(other.territory_level_3_id, {id}) AS elsewhere, count(*) OVER () AS total
        FROM (
            SELECT second_id, area, first_share FROM dsp_statistics.overlap WHERE first_id = t.id
            UNION ALL
            SELECT first_id, area, second_share FROM dsp_statistics.overlap WHERE second_id = t.id
        ) AS pair (other_id, area, share)
        JOIN public AS other ON other.id = other_id
        ORDER BY area DESC, other_id COLLATE "C"
        LIMIT {most}
    ) AS largest
) AS listed
WHERE public.territory_level_3_id = {id} AND {is_in_part}
