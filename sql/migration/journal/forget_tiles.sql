-- Removes the tiles that depend on some rows: those of their table, or any if they are borders.
-- table_name; ids.
DELETE FROM dsp_pipeline.tile
USING dsp_pipeline.surface AS s
WHERE EXISTS (SELECT FROM dsp_pipeline.tile)
  AND s.table_name = {table_name} AND s.id = ANY ({ids}::text[])
  AND tile.box && s.geom AND s.table_name IN (tile.table_name, 'territory_level_3')
