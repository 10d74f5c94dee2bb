-- Records a state's numbers, and forgets what is before the oldest. state; sequence;
-- oldest_sequence; signature; series.
INSERT INTO dsp_pipeline.change_index VALUES ({state}, {sequence}, {oldest_sequence}, {signature}, {series})
ON CONFLICT (state) DO UPDATE
SET (sequence, oldest_sequence, signature, series)
  = (excluded.sequence, excluded.oldest_sequence, excluded.signature, excluded.series);
DELETE FROM dsp_pipeline.changed_property WHERE state = {state} AND sequence <= {oldest_sequence}
