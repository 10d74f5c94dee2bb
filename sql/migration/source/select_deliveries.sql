-- The source's deliveries that have properties, oldest first. Parameters: none.
SELECT name, as_of, imported_at, properties_table, properties_key,
       ARRAY(
           SELECT layer ->> 1 FROM jsonb_array_elements(layers) AS layer WHERE layer ->> 0 = properties_table
       ) AS files
FROM dsp_import.delivery
WHERE properties_table IS NOT NULL
ORDER BY imported_at
