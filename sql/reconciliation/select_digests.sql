-- Each id's digest in some buckets, in an order that no collation changes. rows; buckets.
SELECT id, sum(digest) AS digest
FROM (
    SELECT * FROM ({rows}
    ) AS rows (id, digest)
    WHERE left(encode(sha256(convert_to(id, 'UTF8')), 'hex'), 3) = ANY ({buckets}::text[])
    OFFSET 0
) AS chosen
GROUP BY id
ORDER BY convert_to(id, 'UTF8')
