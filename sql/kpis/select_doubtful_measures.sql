-- Findings on `measured`. names, units: of the themes; area_unit: all in square metres.
SELECT id, false, CASE WHEN value IS NULL THEN 'not_measurable' ELSE 'rounds_to_zero' END,
       coalesce(kpi_name, 'area'), NULL::numeric
FROM measured
WHERE value IS NULL OR (value > 0 AND value < 0.0005)
UNION ALL
SELECT m.id, false, 'theme_exceeds_property', m.kpi_name, NULL
FROM measured AS m
JOIN unnest({names}::text[], {units}::numeric[]) AS theme (name, unit) ON theme.name = m.kpi_name
JOIN measured AS property ON property.id = m.id AND property.kpi_name IS NULL
WHERE m.value * theme.unit > property.value * {area_unit}::numeric * 1.01
