-- Makes the roles and the three databases. Run it once with psql, as PostgreSQL's superuser.
\set ON_ERROR_STOP on

-- The pipeline. It has no password, so only the system's user of the same name can log in as it.
CREATE ROLE dsp LOGIN;
-- The portal's API and its GeoServers.
CREATE ROLE dsp_portal LOGIN;

-- A server that was installed with no locale would otherwise store text with no encoding.
CREATE DATABASE source TEMPLATE template0 ENCODING 'UTF8' LOCALE 'C.UTF-8';
CREATE DATABASE dsp_db TEMPLATE template0 ENCODING 'UTF8' LOCALE 'C.UTF-8';
CREATE DATABASE geo_target TEMPLATE template0 ENCODING 'UTF8' LOCALE 'C.UTF-8';

REVOKE ALL ON DATABASE source, dsp_db, geo_target FROM PUBLIC;
GRANT CONNECT, CREATE, TEMPORARY ON DATABASE source, dsp_db, geo_target TO dsp;
GRANT CONNECT ON DATABASE dsp_db, geo_target TO dsp_portal;

\connect source
CREATE EXTENSION postgis;

-- The portal reads the schema dsp. The old versions and the withdrawals are in another.
\connect dsp_db
CREATE EXTENSION postgis;
CREATE SCHEMA dsp AUTHORIZATION dsp;
GRANT USAGE ON SCHEMA dsp TO dsp_portal;
ALTER DEFAULT PRIVILEGES FOR ROLE dsp IN SCHEMA dsp GRANT SELECT ON TABLES TO dsp_portal;

\connect geo_target
CREATE EXTENSION postgis;
CREATE SCHEMA dsp AUTHORIZATION dsp;
GRANT USAGE ON SCHEMA dsp TO dsp_portal;
ALTER DEFAULT PRIVILEGES FOR ROLE dsp IN SCHEMA dsp GRANT SELECT ON TABLES TO dsp_portal;
