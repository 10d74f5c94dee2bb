-- Makes dsp-db's areas and KPIs equal to `measured`, writing only what differs.
-- everything: whether `measured` covers all properties.
ANALYZE measured;
WITH areas AS (
    UPDATE dsp.area_of_interest AS a SET area = round(m.value, 3)
    FROM measured AS m
    WHERE m.id = a.id AND m.kpi_name IS NULL AND a.area IS DISTINCT FROM round(m.value, 3)
    RETURNING 1
), removed AS (
    DELETE FROM dsp.kpi_measure AS k
    WHERE ({everything} OR area_of_interest_id IN (SELECT id FROM measured))
      AND NOT EXISTS (
          SELECT FROM measured AS m
          WHERE m.id = k.area_of_interest_id AND m.kpi_name = k.kpi_name AND m.value IS NOT NULL
      )
    RETURNING 1
), updated AS (
    UPDATE dsp.kpi_measure AS k SET value = m.value
    FROM measured AS m
    WHERE m.id = k.area_of_interest_id AND m.kpi_name = k.kpi_name AND k.value <> round(m.value, 3)
    RETURNING 1
), inserted AS (
    INSERT INTO dsp.kpi_measure (area_of_interest_id, kpi_name, value)
    SELECT m.id, m.kpi_name, m.value
    FROM measured AS m
    JOIN dsp.area_of_interest AS a ON a.id = m.id
    WHERE m.kpi_name IS NOT NULL AND m.value IS NOT NULL
      AND NOT EXISTS (
          SELECT FROM dsp.kpi_measure AS k
          WHERE k.area_of_interest_id = m.id AND k.kpi_name = m.kpi_name
      )
    RETURNING 1
)
SELECT (SELECT count(*) FROM measured WHERE kpi_name IS NULL) AS properties,
       (SELECT count(*) FROM areas) AS areas_written,
       (SELECT count(*) FROM updated) + (SELECT count(*) FROM inserted) AS measures_written,
       (SELECT count(*) FROM removed) AS measures_removed
