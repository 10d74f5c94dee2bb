-- A digest of each part of the index that is not empty. indexed: select_indexed; parts: their count.
SELECT fingerprint % {parts} AS part, sum(hashtextextended(page, fingerprint))::text AS digest
FROM (SELECT page, unnest(fingerprints) AS fingerprint FROM ({indexed}) AS indexed) AS entry
GROUP BY 1
