-- What a session waits for, and who is in its way. No row if it is not waiting. pid.
-- A pooler makes up the process ids that it gives out. Behind one, any session of ours counts.
SELECT CASE WHEN l.locktype = 'relation' THEN (pg_identify_object('pg_class'::regclass, l.relation, 0)).identity
            WHEN l.locktype = 'advisory' THEN 'work that only one run may do at a time'
            ELSE 'rows that another transaction has written' END AS subject,
       (SELECT string_agg(concat('process ', pid, ' (' || nullif(application_name, '') || ')'), ', ')
        FROM unnest(pg_blocking_pids(l.pid)) AS pid
        LEFT JOIN pg_stat_activity USING (pid)) AS holders
FROM pg_locks AS l
JOIN pg_stat_activity AS a USING (pid)
-- Two writers take turns to add pages to a table, which is no wait worth naming.
WHERE NOT l.granted AND l.locktype NOT IN ('extend', 'page') AND a.datname = current_database()
  AND (l.pid = {pid} OR (a.application_name = current_setting('application_name')
                         AND {pid} NOT IN (SELECT pid FROM pg_stat_activity)))
