-- Some features of a reference as table `piece` holds them. table_name; ids; pieces: those of s.geom.
SELECT table_name, id, substr(sha256(piece::bytea), 1, 16) AS digest, piece AS geom
FROM dsp_pipeline.surface AS s, {pieces} AS piece
WHERE table_name = {table_name} AND id = ANY ({ids}::text[]) AND ST_Dimension(piece) = 2
