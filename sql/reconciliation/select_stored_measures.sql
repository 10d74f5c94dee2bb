-- dsp-db's areas, with a NULL name, and its theme KPIs. among: ends a test of the property's id.
SELECT id::text, NULL::text, area FROM dsp.area_of_interest WHERE id {among}
UNION ALL
SELECT area_of_interest_id, kpi_name, value FROM dsp.kpi_measure WHERE area_of_interest_id {among}
