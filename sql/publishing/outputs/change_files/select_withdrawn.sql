-- By state, the latest sequence whose change files hold a withdrawn property. Parameters: none.
SELECT state, max(sequence)
FROM dsp_pipeline.changed_property
WHERE id = ANY (ARRAY(SELECT name FROM dsp_pipeline.withdrawal WHERE kind = 'property' AND is_out))
GROUP BY state
