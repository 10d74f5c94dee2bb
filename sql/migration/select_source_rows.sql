-- A table's rows at the source, shaped as the target stores them.
-- fields, geometry, stamp: expressions; rows: the filtered relation; condition.
SELECT {fields}, {geometry} AS geom, {stamp} AS "stamp "
FROM {rows}
WHERE {condition}
