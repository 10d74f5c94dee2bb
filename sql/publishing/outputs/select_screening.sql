-- The public results of one state's properties. Each row that shows an overlap or meets a rule says what
-- that means. level_3_ids; is_stateless: whether it is no state's;
-- id, level_3, columns: expressions on t; is_marked; notice.
SELECT {id} AS id, {level_3} AS territory_level_3_id, {columns}, CASE WHEN {is_marked} THEN {notice} END AS notice
FROM dsp_statistics.screening AS t
WHERE t.territory_level_3_id = ANY ({level_3_ids}::text[]) OR {is_stateless} AND t.territory_level_3_id IS NULL
ORDER BY t.id COLLATE "C"
