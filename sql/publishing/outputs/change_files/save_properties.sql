-- Notes the properties that a sequence's change files hold something of. ids; state; sequence.
INSERT INTO dsp_pipeline.changed_property
SELECT unnest({ids}::text[]), {state}, {sequence}
ON CONFLICT (id, state) DO UPDATE SET sequence = excluded.sequence
