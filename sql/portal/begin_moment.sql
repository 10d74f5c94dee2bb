-- Notes a new moment on dsp-db. Gives it, and the highest sequence of any change files. after: it is later than this.
UPDATE dsp_pipeline.pairing
SET announced = greatest(clock_timestamp(), greatest(announced, {after}::timestamptz) + interval '1 millisecond')
RETURNING announced, greatest(sequence_floor, (SELECT max(sequence) FROM dsp_pipeline.change_index))
