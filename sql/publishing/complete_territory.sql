-- Records a complete export, and clears the flag if nobody has written the row meanwhile.
-- table; level; id; version; signature; takedown: the request that stood before the export began.
-- If a crash loses this, the territory is only looked at again, so the commit need not wait.
SET LOCAL synchronous_commit = off;

INSERT INTO dsp_pipeline.published_territory (level, id, signature)
VALUES ({level}, {id}, {signature})
ON CONFLICT (level, id) DO UPDATE SET signature = excluded.signature, published_at = now();

DELETE FROM dsp_pipeline.takedown WHERE (level, id, request) = ({level}, {id}, {takedown}::bigint);

-- If the flag stays up, it is for a change that came during this export.
UPDATE dsp_pipeline.flagged_since SET since = now() WHERE level = {level} AND id = {id};

UPDATE {table}
SET requires_s3_file_regeneration = false, last_generated_s3_file_at = now()
WHERE id = {id} AND xmin::text = {version}
RETURNING xmin::text
