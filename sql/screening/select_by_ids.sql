-- A row for each id, in their order, whether or not a property has it. ids; columns: those of t.
SELECT asked.id, t.id IS NOT NULL AS found, {columns}
FROM unnest({ids}::text[]) WITH ORDINALITY AS asked (id, place)
LEFT JOIN dsp_statistics.screening AS t ON t.id = asked.id
ORDER BY asked.place
