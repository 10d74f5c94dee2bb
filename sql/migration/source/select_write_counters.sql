-- What the source has counted of the writes to the relations that this transaction has locked.
-- Parameters: none.
WITH relation AS (
    SELECT oid, relkind, relfilenode
    FROM pg_class
    WHERE oid = ANY (ARRAY(SELECT relation FROM pg_locks WHERE pid = pg_backend_pid()))
      -- Lower oids are the catalogues that this query reads.
      AND oid >= 16384 AND relkind IN ('r', 'p', 'm', 'v', 'f')
)
SELECT
    -- What can change rows with no counted write and no new xmin: TRUNCATE, a swap by rename, an
    -- attached partition, a replaced column or view, an enum's new label, and a server that was
    -- restored or failed over. A database that is copied from a TEMPLATE keeps its tables' oids.
    concat(pg_postmaster_start_time(), ' ', (
        SELECT oid FROM pg_database WHERE datname = current_database()
    ), ARRAY(
        SELECT concat_ws(' ', oid, relfilenode, pg_get_viewdef(oid), ARRAY(
            SELECT attname FROM pg_attribute WHERE attrelid = relation.oid AND attnum > 0 ORDER BY attnum
        ), ARRAY(
            SELECT enumlabel
            FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
            JOIN pg_enum ON enumtypid IN (atttypid, typelem, typbasetype)
            WHERE attrelid = relation.oid
            ORDER BY attnum, pg_enum.oid
        ))
        FROM relation ORDER BY oid
    )) AS identity,
    -- Resetting a table's counters dates the first of these, and a crash dates the second.
    concat_ws(' ',
        (SELECT stats_reset FROM pg_stat_database WHERE datname = current_database()),
        (SELECT stats_reset FROM pg_stat_bgwriter),
        pg_is_in_recovery(), current_setting('track_counts')
    ) AS counted_since,
    coalesce(sum(n_tup_ins), 0)::bigint AS inserted,
    coalesce(sum(n_tup_upd), 0)::bigint AS updated,
    coalesce(sum(n_tup_del), 0)::bigint AS deleted,
    -- A replica's snapshot does not list the running transactions.
    CASE WHEN pg_is_in_recovery() THEN txid_snapshot_xmin(txid_current_snapshot())
         ELSE txid_snapshot_xmax(txid_current_snapshot()) END AS next_xid,
    ARRAY(SELECT txid_snapshot_xip(txid_current_snapshot())) AS running_xids,
    CASE WHEN pg_is_in_recovery() THEN 'a replica counts no writes'
         WHEN NOT current_setting('track_counts')::boolean THEN 'track_counts is off'
         WHEN EXISTS (SELECT FROM relation WHERE relkind = 'f') THEN 'it reads a foreign table'
    END AS why_uncounted
FROM pg_stat_all_tables
WHERE relid = ANY (ARRAY(SELECT oid FROM relation))
