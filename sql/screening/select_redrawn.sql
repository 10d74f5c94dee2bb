-- Each edit of an outline that took a reference's land out of its property. Both outlines are laid over the
-- reference of that time, so a reference that moved changes nothing. since; names, tables: the references';
-- pieces: those of `shape`; touched: select_touched over select_pieces_at_edit; before, after, shed: areas;
-- min_overlap.
WITH former AS MATERIALIZED (
    SELECT table_name, id, began_at, ended_at, piece AS geom
    FROM (
        SELECT table_name, row_id AS id, changed_at AS ended_at, dsp_pipeline.lonlat_surface(geom) AS shape,
               lag(changed_at) OVER (PARTITION BY table_name, row_id ORDER BY seq) AS began_at
        FROM dsp_pipeline.journal LEFT JOIN dsp_pipeline.version USING (seq)
        WHERE table_name = ANY ({tables}::text[]) AND changed_at >= {since}
          AND (kind IN ('insert', 'delete') OR 'geom' = ANY (changed_columns))
    ) AS versions, {pieces} AS piece
), edit AS (
    SELECT row_id AS id, changed_at, dsp_pipeline.lonlat_surface(geom) AS old_outline,
           dsp_pipeline.lonlat_surface(coalesce(
               (
                   SELECT geom FROM dsp_pipeline.journal AS later JOIN dsp_pipeline.version USING (seq)
                   WHERE (later.table_name, later.row_id) = (entry.table_name, entry.row_id) AND seq > entry.seq AND has_outline
                   ORDER BY seq LIMIT 1
               ),
               (SELECT geom FROM dsp.area_of_interest WHERE id = entry.row_id)
           )) AS new_outline
    FROM dsp_pipeline.journal AS entry JOIN dsp_pipeline.version USING (seq)
    WHERE table_name = 'area_of_interest' AND kind = 'update' AND 'geom' = ANY (changed_columns) AND changed_at >= {since}
    OFFSET 0
)
SELECT edit.id, named.reference, {before} AS area_before, {after} AS area_after, edit.changed_at,
       {shed} AS area_shed, ST_Multi(covered.ground)::geometry(MultiPolygon, 4326) AS geom
FROM edit
CROSS JOIN LATERAL (
    SELECT table_name, max(touched.area_m2) FILTER (WHERE part = 'before') AS before_m2,
           coalesce(max(touched.area_m2) FILTER (WHERE part = 'after'), 0) AS after_m2,
           max(touched.area_m2) FILTER (WHERE part = 'shed') AS shed_m2,
           ST_Union(CASE WHEN array_position(grounds, NULL) IS NULL THEN ST_Union(grounds) ELSE s.geom END)
               FILTER (WHERE part = 'shed') AS ground
    FROM (
        SELECT part, geom, dsp_pipeline.geodesic_m2(geom) AS area_m2
        FROM (VALUES
            ('before', old_outline), ('after', new_outline), ('shed', ST_Difference(old_outline, new_outline))
        ) AS parts (part, geom)
        OFFSET 0
    ) AS s, LATERAL ({touched}) AS touched
    GROUP BY table_name
) AS covered
JOIN unnest({names}::text[], {tables}::text[]) AS named (reference, table_name) USING (table_name)
-- An outline that has only been rounded sheds hairlines.
WHERE before_m2 IS NOT NULL AND shed_m2 >= greatest(1, {min_overlap})
