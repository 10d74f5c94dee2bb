-- A source-table for a level that has none: a box round the rows that share a value.
-- id, name, parent: expressions; geometry, created, updated: columns; srid; rows.
(SELECT {id} AS id, coalesce(min({name}::text), 'Unknown') AS name, min({parent}) AS parent_id,
        ST_SetSRID(ST_Expand(ST_Extent(CASE ST_SRID({geometry}) WHEN 0 THEN {geometry}::geometry
            ELSE ST_Transform({geometry}::geometry, {srid}) END), 1e-6), {srid}) AS geom,
        min({created}) AS created_at, max(greatest({created}, {updated})) AS updated_at
 FROM {rows} GROUP BY 1) AS territory
