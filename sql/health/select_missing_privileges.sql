-- What this role lacks on a target, each with the statement that grants it. schemas.
SELECT 'It is read-only. Name the primary server.'
WHERE current_setting('transaction_read_only')::boolean
UNION ALL
SELECT format('The role lacks a privilege. As the owner, run: GRANT %s ON DATABASE %I TO %I;',
              privilege, current_database(), current_user)
FROM unnest(ARRAY['TEMPORARY', 'CREATE']) AS privilege
WHERE NOT has_database_privilege(current_database(), privilege)
  AND (privilege = 'TEMPORARY'
       OR EXISTS (SELECT FROM unnest({schemas}::text[]) AS name WHERE to_regnamespace(name) IS NULL))
UNION ALL
SELECT format('The role lacks a privilege. As the owner, run: GRANT ALL ON SCHEMA %I TO %I;',
              nspname, current_user)
FROM pg_namespace
WHERE nspname = ANY ({schemas}::text[])
  AND NOT (has_schema_privilege(oid, 'USAGE') AND has_schema_privilege(oid, 'CREATE'))
UNION ALL
SELECT format('The role cannot write a table. As its owner, run: ALTER TABLE %I.%I OWNER TO %I;',
              n.nspname, c.relname, current_user)
FROM pg_class AS c
JOIN pg_namespace AS n ON n.oid = c.relnamespace
WHERE n.nspname = ANY ({schemas}::text[]) AND c.relkind IN ('r', 'p')
  AND (n.nspname <> 'data_migration' OR c.relname = 'batch_job_execution_sync_state')
  AND false = ANY (
      SELECT has_table_privilege(c.oid, privilege)
      FROM unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) AS privilege
  )
