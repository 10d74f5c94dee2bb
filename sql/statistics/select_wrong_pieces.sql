-- Those of some features whose pieces differ from fresh ones. table_name; ids; fresh: select_pieces.
SELECT id
FROM ({fresh}) AS fresh
FULL JOIN (
    SELECT * FROM dsp_pipeline.piece WHERE table_name = {table_name} AND id = ANY ({ids}::text[])
) AS stored USING (id, digest)
WHERE fresh.geom::bytea IS DISTINCT FROM stored.geom::bytea
