-- Records a state's numbers, and forgets what is before the oldest. state; sequence;
-- oldest_sequence; signature; etag.
INSERT INTO dsp_pipeline.change_index VALUES ({state}, {sequence}, {oldest_sequence}, {signature}, {etag})
ON CONFLICT (state) DO UPDATE
SET (sequence, oldest_sequence, signature, etag)
  = (excluded.sequence, excluded.oldest_sequence, excluded.signature, excluded.etag);
DELETE FROM dsp_pipeline.change_file WHERE state = {state} AND sequence <= {oldest_sequence};
DELETE FROM dsp_pipeline.changed_property WHERE state = {state} AND sequence <= {oldest_sequence}
