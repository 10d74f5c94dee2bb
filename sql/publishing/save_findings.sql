-- Records what an audit has found, but not over an entry that has been written since. entries.
INSERT INTO dsp_pipeline.ledger AS known SELECT * FROM {entries}
ON CONFLICT (key) DO UPDATE SET damage = excluded.damage
WHERE (known.digest, known.etag) = (excluded.digest, excluded.etag) AND known.damage IS DISTINCT FROM excluded.damage
