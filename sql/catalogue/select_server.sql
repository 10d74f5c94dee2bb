-- What tells one database from another, and whether PostGIS can be used in it.
SELECT current_database() AS name, pg_postmaster_start_time() AS started_at,
       to_regtype('geometry') IS NOT NULL AS has_postgis
