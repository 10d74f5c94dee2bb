-- As table `level_3_total` holds them. A count of marks is NULL if no row could be judged.
-- condition: on level_3.
SELECT level_3, table_name, rows, area_m2, net_m2, overlapping, invalid, identical, mostly_outside,
       declared_differs, left_out, inside_m2
FROM (
    SELECT level_3, table_name, count(*) FILTER (WHERE NOT is_left_out) AS rows,
           sum(area_m2) AS area_m2, sum(net_m2) AS net_m2,
           count(*) FILTER (WHERE listed_overlaps > 0) AS overlapping,
           count(*) FILTER (WHERE is_invalid) AS invalid, count(*) FILTER (WHERE is_identical) AS identical,
           sum((outside_m2 > area_m2 / 2)::integer) AS mostly_outside,
           sum(declared_area_differs::integer) AS declared_differs,
           count(*) FILTER (WHERE is_left_out) AS left_out
    FROM dsp_pipeline.net_area
    WHERE {condition}
    GROUP BY level_3, table_name
) AS counted
LEFT JOIN (
    SELECT level_3, table_name, jsonb_object_agg(border, m2) AS inside_m2
    FROM (
        SELECT level_3, table_name, key AS border, sum(value::numeric) AS m2
        FROM dsp_pipeline.net_area, jsonb_each(inside_m2)
        WHERE {condition}
        GROUP BY level_3, table_name, key
    ) AS by_border
    GROUP BY level_3, table_name
) AS inside USING (level_3, table_name)
