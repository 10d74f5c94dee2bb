-- Has every territory and document compared with the bucket again. Parameters: none.
UPDATE dsp_pipeline.published_territory SET signature = '';
DELETE FROM dsp_pipeline.published_contents;
DELETE FROM dsp_pipeline.signature WHERE subject = 'cleanup' OR starts_with(subject, 'documents');
UPDATE dsp_pipeline.pairing SET may_have_forgotten = true
