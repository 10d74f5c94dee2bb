-- The day that each delivery is from, or else the day of its import, oldest first. Parameters: none.
SELECT name, properties_table IS NOT NULL AS has_properties, day, current_date - day AS days
FROM dsp_import.delivery, LATERAL (SELECT coalesce(as_of, imported_at::date)) AS dated (day)
ORDER BY day, name
