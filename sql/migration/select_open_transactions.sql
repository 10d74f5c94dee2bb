-- The source's clock, then the transactions that may still commit rows stamped before it.
-- A plain role cannot see when they began, but pg_locks shows it that they exist.
-- A replica's clock is that of the last commit that it has replayed.
SELECT coalesce(
           CASE WHEN pg_is_in_recovery() THEN pg_last_xact_replay_timestamp() END, now()
       ) AS clock,
       ARRAY(
           SELECT concat_ws(' ', 'pid', l.pid, l.virtualxid)
           FROM pg_locks AS l
           JOIN pg_stat_activity AS a USING (pid)
           WHERE l.locktype = 'virtualxid' AND l.virtualxid = l.virtualtransaction
             AND a.datname = current_database() AND a.usesysid IS NOT NULL
             AND a.pid <> pg_backend_pid() AND a.application_name <> 'dsp-pipeline'
             AND NOT pg_is_in_recovery()
           UNION ALL
           SELECT 'prepared ' || transaction
           FROM pg_prepared_xacts
           WHERE database = current_database()
       ) AS transactions
