-- The properties whose present outline holds a point. latitude; longitude; srid: the properties'.
SELECT id FROM dsp.area_of_interest
WHERE ST_Intersects(geom, ST_Transform(ST_SetSRID(ST_MakePoint({longitude}, {latitude}), 4326), {srid}))
ORDER BY id COLLATE "C"
