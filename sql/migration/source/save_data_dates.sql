-- Records a delivery, and the municipalities that have most of their properties in table `delivered`.
-- delivery; as_of; imported_at; municipalities: a query for the digest of their ids.
ANALYZE delivered;
INSERT INTO dsp_pipeline.data_date (level_3, delivery, as_of, imported_at, municipalities)
SELECT NULL, {delivery}, {as_of}::date, {imported_at}, ({municipalities})
UNION ALL
SELECT level_3, {delivery}, {as_of}::date, {imported_at}, NULL
FROM (
    SELECT territory_level_3_id::text AS level_3, count(*) AS properties
    FROM dsp.area_of_interest
    WHERE id IN (SELECT id FROM delivered)
    GROUP BY 1
) AS held
WHERE properties * 2 > (SELECT count(*) FROM dsp.area_of_interest WHERE territory_level_3_id = level_3)
