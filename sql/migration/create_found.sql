-- Where a transaction collects its findings.
CREATE TEMP TABLE found (
    row_id text, rejected boolean, reason text, detail text, digest numeric
) ON COMMIT DROP
