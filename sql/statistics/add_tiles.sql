-- Measures the tiles that the outlines of some rows need and lack. table_name; ids; first_row; tiles;
-- min_small: how many much smaller neighbours make an outline need them.
INSERT INTO dsp_pipeline.tile
SELECT {table_name}, f.outline, tiles.*
FROM (
    SELECT DISTINCT outline FROM dsp_pipeline.surface AS s
    WHERE table_name = {table_name} AND id = ANY ({ids}::text[]) AND {min_small} <= (
        SELECT count(*) FROM dsp_pipeline.neighbour
        WHERE table_name = {table_name} AND outline = s.outline AND area_m2 < s.area_m2 / 100
    )
    ORDER BY outline
) AS asked
CROSS JOIN LATERAL ({first_row}) AS f
CROSS JOIN LATERAL ({tiles}) AS tiles
ON CONFLICT DO NOTHING
