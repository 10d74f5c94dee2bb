-- Closes every index of change files, since consumers may have seen other files under its next numbers.
-- floor: the highest sequence that they may have seen.
UPDATE dsp_pipeline.pairing SET sequence_floor = greatest(sequence_floor, {floor});
UPDATE dsp_pipeline.change_index SET oldest_sequence = sequence, signature = NULL, series = NULL;
DELETE FROM dsp_pipeline.published_rows
