-- How many fingerprints the index has, and a digest of them all. indexed: select_indexed.
SELECT coalesce(sum(cardinality(fingerprints)), 0) AS count,
       coalesce(sum(hashtextextended(page, hash_array_extended(fingerprints, 0))), 0)::text AS version
FROM ({indexed}) AS indexed
