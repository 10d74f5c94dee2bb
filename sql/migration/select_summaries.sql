-- geo-target's rows as dsp-db holds them. fields; in_degrees; table; condition.
SELECT {fields},
       dsp_pipeline.box_of(geom) AS boundary_box,
       dsp_pipeline.centre_of(geom, {in_degrees}) AS centroid_coordinates
FROM {table}
WHERE {condition}
