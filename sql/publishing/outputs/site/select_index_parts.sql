-- Some parts of the index, each as a JSON list of fingerprints with their pages.
-- indexed: select_indexed; parts: their count; numbers: those to read.
SELECT fingerprint % {parts} AS part,
       '[' || string_agg(concat('[', fingerprint, ',"', page, '"]'), ',' ORDER BY fingerprint, page COLLATE "C") || ']' AS entries
FROM (SELECT page, unnest(fingerprints) AS fingerprint FROM ({indexed}) AS indexed) AS entry
WHERE fingerprint % {parts} = ANY ({numbers}::bigint[])
GROUP BY 1
