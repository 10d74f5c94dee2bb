-- The stored overlaps of the surface `f`, in the shape of select_shared_ground. table_name.
SELECT other, area_m2, is_covered, covers_other, geom
FROM dsp_pipeline.neighbour WHERE table_name = {table_name} AND outline = f.outline
