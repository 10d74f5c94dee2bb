-- What the statistics take from the properties. One that the filter leaves out has no outline.
-- created: the date that ranks it; declared: the declared area in square metres; filter.
SELECT id, id::text AS parent_id, coalesce(territory_level_3_id::text, '') AS level_3, {created} AS created_at,
       NULL::text AS name, {declared} AS declared_m2, NOT dsp_pipeline_counts AS is_left_out,
       CASE WHEN dsp_pipeline_counts THEN geom END AS geom
FROM dsp.area_of_interest, LATERAL (SELECT ({filter}
) IS TRUE) AS filtered (dsp_pipeline_counts)
