-- The features that one property touches, the largest share first. id.
SELECT reference, feature_id, label, area, share
FROM dsp_statistics.touched_feature WHERE property_id = {id}
ORDER BY area DESC, reference, feature_id
