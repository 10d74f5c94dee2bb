-- Properties whose level 3 is found by location, and is no longer the one stored.
-- condition: which to look at; territory_srid; except_ids: territories about to be deleted.
SELECT id, stored, located
FROM (
    SELECT id, territory_level_3_id AS stored,
           dsp_pipeline.locate(geom, {territory_srid}, {except_ids}::text[]) AS located
    FROM dsp.area_of_interest
    WHERE {condition}
    OFFSET 0
) AS placed
WHERE stored IS DISTINCT FROM located
