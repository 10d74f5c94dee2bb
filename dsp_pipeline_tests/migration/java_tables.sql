-- The tables of an installation that the Java jobs run, with either shape of area_of_interest.
-- java.light: dsp-db and not geo-target. java.shape: made by the `init` SQL or by the `job`.
CREATE SCHEMA dsp;
DO $$
DECLARE
    light boolean := current_setting('java.light');
    by_init boolean := current_setting('java.shape') = 'init';
    shapes text := CASE WHEN light
        THEN 'boundary_box geometry(Polygon), centroid_coordinates geometry(Point)'
        ELSE 'geom geometry(MultiPolygon)' END;
    dates text := 'created_at timestamptz NOT NULL DEFAULT now(), updated_at timestamptz';
    area text := CASE WHEN light THEN 'area numeric,' END;
BEGIN
    FOR level IN 1..3 LOOP
        EXECUTE format(
            'CREATE TABLE dsp.territory_level_%s '
            '(id varchar(64) PRIMARY KEY, name varchar(255) NOT NULL, %s %s, %s %s)',
            level,
            CASE WHEN level > 1 THEN format(
                'parent_id varchar(64) REFERENCES dsp.territory_level_%s,', level - 1
            ) END,
            shapes, dates,
            CASE WHEN light AND level > 1 THEN
                ', requires_s3_file_regeneration boolean NOT NULL DEFAULT false'
                ', last_generated_s3_file_at timestamptz' END
        );
    END LOOP;
    IF by_init THEN
        EXECUTE format(
            'CREATE TABLE dsp.area_of_interest (id varchar(255) PRIMARY KEY, %s, '
            'territory_level_3_id varchar(64) REFERENCES dsp.territory_level_3, %s %s, owner text)',
            dates, area, shapes
        );
    ELSE
        EXECUTE format(
            'CREATE TABLE dsp.area_of_interest (id varchar(255) PRIMARY KEY, created_at timestamptz, '
            'updated_at timestamptz, territory_level_3_id varchar(64), owner text, %s %s)',
            area, replace(replace(shapes, 'MultiPolygon', 'Geometry'), ')', ', 4674)')
        );
    END IF;
    IF light THEN
        CREATE TABLE dsp.kpi_measure (
            id bigserial PRIMARY KEY,
            area_of_interest_id varchar(255) NOT NULL REFERENCES dsp.area_of_interest,
            value numeric(18, 3) NOT NULL, kpi_name varchar(255) NOT NULL,
            UNIQUE (area_of_interest_id, kpi_name)
        );
        CREATE SCHEMA data_migration;
        CREATE TABLE data_migration.batch_job_execution_sync_state (
            sync_key varchar(200) PRIMARY KEY, source_table varchar(300) NOT NULL,
            watermark_last_event_at timestamptz, last_success_at timestamptz,
            last_job_execution_id bigint, last_orphan_check_at timestamptz,
            updated_at timestamptz NOT NULL DEFAULT now()
        );
    ELSE
        CREATE TABLE dsp.legal_reserve (
            id varchar(255) PRIMARY KEY, area_of_interest_id varchar(255),
            created_at timestamptz, updated_at timestamptz, geom geometry(Geometry, 4674)
        );
    END IF;
END
$$;
RESET ROLE;
