-- Whether the territory of a record is gone. id: the record's column.
level > 0 AND {id} <> '' AND (level, {id}) NOT IN (
    SELECT 2, id::text FROM dsp.territory_level_2 UNION ALL SELECT 3, id::text FROM dsp.territory_level_3
)
