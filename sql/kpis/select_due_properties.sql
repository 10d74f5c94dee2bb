-- Properties that changed, or whose features did. layers: the theme tables.
SELECT DISTINCT id
FROM dsp_pipeline.ready_entry,
     unnest(CASE WHEN table_name = 'area_of_interest' THEN ARRAY[row_id]
                 ELSE ARRAY[parent_before, parent_after] END) AS id
WHERE id IS NOT NULL AND 'kpis' = ANY (awaits) AND 'dsp_db' <> ALL (awaits)
  AND (table_name = 'area_of_interest' OR table_name = ANY ({layers}::text[]))
