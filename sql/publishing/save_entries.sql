-- Records objects that have been stored. entries.
INSERT INTO dsp_pipeline.ledger SELECT * FROM {entries}
ON CONFLICT (key) DO UPDATE
SET (output, level, territory_id, digest, bytes, sha256, etag, damage, generated_at, rows, theme, details, has_headers)
  = (excluded.output, excluded.level, excluded.territory_id, excluded.digest, excluded.bytes, excluded.sha256,
     excluded.etag, NULL, excluded.generated_at, excluded.rows, excluded.theme, excluded.details, excluded.has_headers)
