-- What a server runs. Parameters: none.
SELECT split_part(current_setting('server_version'), ' ', 1) AS postgres,
       (SELECT extversion FROM pg_extension WHERE extname = 'postgis') AS postgis,
       pg_is_in_recovery() AS is_replica
