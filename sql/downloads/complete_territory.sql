-- Records a complete export, and clears the flag if nobody has written the row meanwhile.
-- table; level; id; version; signature.
INSERT INTO dsp_pipeline.published_territory (level, id, signature)
VALUES ({level}, {id}, {signature})
ON CONFLICT (level, id) DO UPDATE SET signature = excluded.signature, published_at = now();

UPDATE {table}
SET requires_s3_file_regeneration = false, last_generated_s3_file_at = now()
WHERE id = {id} AND xmin::text = {version}
