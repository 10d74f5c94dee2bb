-- The sum of digests for each of 4,096 buckets of rows. rows: a query of id and digest.
SELECT left(encode(sha256(convert_to(id, 'UTF8')), 'hex'), 3) AS bucket, sum(digest) AS digest
FROM ({rows}
) AS rows (id, digest)
GROUP BY 1
