-- What one reference covers of the property t, as a shape to draw. table_name; shape: spell_shape of `geom`.
SELECT {shape}
FROM (
    SELECT ST_Union(ST_CollectionExtract(ST_Intersection(piece.geom, own.geom), 3) ORDER BY piece.id COLLATE "C", piece.digest) AS geom
    FROM dsp_pipeline.screened
    JOIN dsp_pipeline.surface AS own ON (own.table_name, own.id) = ('area_of_interest', screened.id)
    JOIN dsp_pipeline.piece ON piece.table_name = {table_name} AND ST_Intersects(piece.geom, own.geom)
    WHERE screened.id = t.id AND screened.features ? {table_name} AND screened.features -> {table_name} ? piece.id
) AS ground
