-- The box around a state's level 3 territories. srid; state.
SELECT ST_SetSRID(ST_Extent(ST_Transform(geom, {srid})), {srid})::text
FROM dsp.territory_level_3
WHERE parent_id = {state}
