-- The objects that the ledger has as uploaded, and their size. Parameters: none.
SELECT count(*) AS objects, coalesce(sum(bytes), 0)::int8 AS bytes FROM dsp_pipeline.ledger WHERE etag <> ''
