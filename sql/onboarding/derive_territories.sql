-- A source-table for a level that has none: a box round the rows that share a value.
-- id, name, parent: expressions; geometry: a column; srid; rows.
-- A delete moves a box and no date. With one plain date for all, rows are compared by contents.
(SELECT {id} AS id, coalesce(min({name}::text), 'Unknown') AS name, min({parent}) AS parent_id,
        ST_SetSRID(ST_Expand(ST_Extent(CASE ST_SRID({geometry}) WHEN 0 THEN {geometry}::geometry
            ELSE ST_Transform({geometry}::geometry, {srid}) END), 1e-6), {srid}) AS geom,
        '2000-01-01'::date AS created_at
 FROM {rows} GROUP BY 1) AS territory
