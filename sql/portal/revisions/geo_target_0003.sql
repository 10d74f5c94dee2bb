-- Version 3 of the pipeline's state on geo-target. A released version is never edited.

-- Rows that have moved clear, halved, doubled or lost a value, and that nobody has confirmed.
ALTER TABLE dsp_pipeline.ruined_row RENAME TO drastic_change;
ALTER INDEX dsp_pipeline.ruined_row_pkey RENAME TO drastic_change_pkey;
ALTER TABLE dsp_pipeline.drastic_change ADD changed_at timestamptz NOT NULL DEFAULT now();

-- When a reject passed the guard: NULL until it has, and the epoch if it no longer counts.
ALTER TABLE dsp_pipeline.finding ADD accepted_at timestamptz DEFAULT 'epoch';
ALTER TABLE dsp_pipeline.finding ALTER accepted_at DROP DEFAULT;
UPDATE dsp_pipeline.finding AS f SET accepted_at = NULL
FROM dsp_pipeline.load AS l
WHERE l.table_name = f.table_name AND f.rejected AND f.first_seen_at >= l.started_at;
CREATE INDEX finding_accepted ON dsp_pipeline.finding (table_name, accepted_at) WHERE rejected;

-- The withdrawn properties whose new ids the source did not tell when the key changed.
CREATE TABLE dsp_pipeline.unfollowed_withdrawal (
    id text PRIMARY KEY,
    -- That of the withdrawal, when the key changed.
    decided_at timestamptz NOT NULL,
    -- The source's column that was the key until then.
    former_key text NOT NULL
);

-- Whether the column has been taken off the targets, after the settings stopped copying it.
ALTER TABLE dsp_pipeline.column_history ADD is_dropped boolean NOT NULL DEFAULT false;
UPDATE dsp_pipeline.column_history SET is_dropped = true
WHERE table_name || '.' || name IN (
    SELECT name FROM dsp_pipeline.withdrawal WHERE kind = 'column' AND is_out AND is_applied
);

-- The latest moment that the targets and the bucket have noted together.
ALTER TABLE dsp_pipeline.pairing ADD announced timestamptz NOT NULL DEFAULT 'epoch';

-- A random token for each command that has withdrawn something. dsp-db has a copy.
CREATE TABLE dsp_pipeline.receipt (
    token text PRIMARY KEY,
    issued_at timestamptz NOT NULL
);

-- Each time that a target was found to be from an earlier moment than the rest.
CREATE TABLE dsp_pipeline.restore (
    noticed_at timestamptz PRIMARY KEY DEFAULT clock_timestamp(),
    -- The history is lost from here until `mended_at`. NULL if geo-target was not restored.
    lost_after timestamptz,
    -- Whether the migration has given up its checkpoints.
    is_rereading boolean NOT NULL DEFAULT false,
    mended_at timestamptz
);

-- The area of polygons in WGS 84. An overlay can leave a hairline around a hole, which may measure
-- a little less than nothing on the spheroid. ST_Area fails on that, so rings are measured apart.
CREATE FUNCTION dsp_pipeline.geodesic_m2(surface geometry) RETURNS float8
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE COST 10000 AS $$
BEGIN
    IF ST_NRings(surface) <= ST_NumGeometries(surface) THEN
        RETURN ST_Area(surface::geography);
    END IF;
    RETURN (
        SELECT greatest(0, sum(ST_Area(ring.geom::geography) * CASE ring.path[1] WHEN 0 THEN 1 ELSE -1 END))
        FROM ST_Dump(ST_CollectionExtract(surface, 3)) AS part, ST_DumpRings(part.geom) AS ring
    );
END
$$;

-- How much of a surface is covered by the first `earlier` of some parts of it, and by all of them.
-- A NULL part is the whole surface, and a part with no area may reach beyond it. Each part adds what
-- those before it have left, so a part that meets no other keeps its known area.
CREATE OR REPLACE FUNCTION dsp_pipeline.covered_m2(
    surface geometry, area float8, parts geometry[], areas float8[], earlier integer,
    OUT by_earlier float8, OUT by_any float8
) LANGUAGE plpgsql IMMUTABLE COST 50000 AS $$
DECLARE
    whole integer := array_position(parts, NULL);
    -- A new vertex on an edge moves a geodesic area a little, so the planar one tells when all is covered.
    planar_left float8 := ST_Area(surface) * (1 - 1e-9);
    rest geometry;
    rest_m2 float8;
    uncovered geometry;
BEGIN
    IF whole <= earlier THEN
        SELECT area, area INTO by_earlier, by_any;
        RETURN;
    ELSIF whole IS NOT NULL THEN
        parts := parts[:earlier];
    END IF;
    -- Comparing each part with each would take too long.
    IF cardinality(parts) > 20 THEN
        parts := array_remove(ARRAY[ST_Union(parts[:earlier]), ST_Union(parts[earlier + 1:])], NULL);
        SELECT NULL, least(earlier, 1) INTO areas, earlier;
    END IF;
    by_earlier := 0;
    by_any := 0;
    FOR i IN 1..coalesce(cardinality(parts), 0) LOOP
        IF areas[i] IS NULL THEN
            parts[i] := ST_CollectionExtract(ST_Intersection(surface, parts[i]), 3);
        END IF;
        rest := parts[i];
        rest_m2 := areas[i];
        FOR j IN 1..i - 1 LOOP
            CONTINUE WHEN NOT rest && parts[j];
            -- With Debian 12's GEOS, ST_Intersects fails on some parts that nearly share an edge.
            uncovered := ST_Difference(rest, parts[j]);
            IF ST_Area(uncovered) < ST_Area(rest) * (1 - 1e-12) THEN
                rest := uncovered;
                rest_m2 := NULL;
            END IF;
        END LOOP;
        planar_left := planar_left - ST_Area(rest);
        by_any := CASE WHEN planar_left <= 0 THEN area
                       ELSE least(area, by_any + coalesce(rest_m2, dsp_pipeline.geodesic_m2(rest))) END;
        by_earlier := CASE WHEN i <= earlier THEN by_any ELSE by_earlier END;
    END LOOP;
    by_any := CASE WHEN whole IS NULL THEN by_any ELSE area END;
END
$$;

-- The day that each delivery's data is from, for the municipalities that it mostly fills. A row with no
-- level_3 says that the delivery has been looked at.
CREATE TABLE dsp_pipeline.data_date (
    level_3 text,
    delivery text NOT NULL,
    as_of date,
    -- This is by the source's clock, and the other by geo-target's.
    imported_at timestamptz NOT NULL,
    recorded_at timestamptz NOT NULL DEFAULT now(),
    -- In a row with no level_3, a digest of the ids of all municipalities at that time.
    municipalities text
);
CREATE INDEX ON dsp_pipeline.data_date (level_3, imported_at);

-- A property that the statistics' filter leaves out keeps a row with no outline, so that it can be
-- counted. A declared area that was not compared neither differs nor agrees.
ALTER TABLE dsp_pipeline.surface
    ALTER declared_area_differs DROP NOT NULL,
    ADD is_left_out boolean NOT NULL DEFAULT false;
ALTER TABLE dsp_pipeline.net_area
    ALTER declared_area_differs DROP NOT NULL,
    ADD is_left_out boolean NOT NULL DEFAULT false,
    -- A property's net area within each level 3 border that it reaches, by that territory's id.
    ADD inside_m2 jsonb;
ALTER TABLE dsp_pipeline.level_3_total
    ALTER mostly_outside DROP NOT NULL,
    ALTER declared_differs DROP NOT NULL,
    ADD left_out bigint NOT NULL DEFAULT 0,
    ADD inside_m2 jsonb;

-- The instant that a registry's text means, or NULL if it is no date. The order is DMY or MDY, and
-- ISO 8601 is read in either. The cast alone would also take words, such as "now".
CREATE FUNCTION dsp_pipeline.written_date(written text, field_order text) RETURNS timestamptz
LANGUAGE plpgsql STABLE STRICT SET datestyle = 'ISO' SET timezone = 'UTC' AS $$
BEGIN
    PERFORM set_config('datestyle', field_order, true);
    RETURN CASE WHEN written ~ '^\s*[0-9]' THEN written::timestamptz END;
EXCEPTION WHEN data_exception THEN
    RETURN NULL;
END
$$;

-- Overlaps are kept between outlines, so rows with the same outline are overlaid once. The next
-- statistics run computes them anew. Until then their view is empty, and keeps its privileges.
DO $$
BEGIN
    IF to_regclass('dsp_statistics.overlap') IS NOT NULL THEN
        CREATE OR REPLACE VIEW dsp_statistics.overlap AS
        SELECT '' AS id, '' AS first_id, '' AS second_id, 0.0 AS area, 0.0 AS first_share, 0.0 AS second_share,
               '' AS first_level_3_id, '' AS second_level_3_id, NULL::geometry(MultiPolygon, 4326) AS geom
        WHERE false;
    END IF;
END
$$;
DROP TABLE dsp_pipeline.overlap;
UPDATE dsp_pipeline.statistics_state SET computed_at = NULL;

ALTER TABLE dsp_pipeline.surface
    -- A digest of `geom`, or NULL if that has no area.
    ADD outline uuid,
    -- It ranks rows of one date. It is the id, but sorts whole numbers by their value.
    ADD ranked_id text COLLATE "C";
CREATE INDEX surface_outline ON dsp_pipeline.surface (outline, table_name);

-- Each two outlines that share ground, however little. The first has the lower digest.
CREATE TABLE dsp_pipeline.overlap (
    table_name text,
    first_outline uuid,
    second_outline uuid,
    area_m2 float8 NOT NULL,
    -- These say whether one side lies wholly within the other.
    first_is_covered boolean NOT NULL,
    second_is_covered boolean NOT NULL,
    -- The shared ground. It is NULL if that is all of one side, and for most pairs of a large pile.
    geom geometry(MultiPolygon, 4326),
    PRIMARY KEY (first_outline, second_outline, table_name)
) WITH (toast_tuple_target = 8160);
CREATE INDEX overlap_second ON dsp_pipeline.overlap (second_outline, table_name);

-- Each overlap as either of its two outlines sees it.
CREATE VIEW dsp_pipeline.neighbour AS
SELECT table_name, first_outline AS outline, second_outline AS other, area_m2,
       first_is_covered AS is_covered, second_is_covered AS covers_other, geom
FROM dsp_pipeline.overlap
UNION ALL
SELECT table_name, second_outline, first_outline, area_m2, second_is_covered, first_is_covered, geom
FROM dsp_pipeline.overlap;

-- An outline that lies over many small ones is measured in tiles, so an edit under it redoes only those
-- that it touches.
CREATE TABLE dsp_pipeline.tile (
    table_name text,
    outline uuid,
    number integer,
    box geometry(Polygon, 4326) NOT NULL,
    -- These are of the outline's part in the box: its area, what earlier rows and all others cover of
    -- it, and its net area within each level 3 border.
    area_m2 float8 NOT NULL,
    by_earlier float8 NOT NULL,
    by_any float8 NOT NULL,
    inside_m2 jsonb,
    PRIMARY KEY (outline, table_name, number)
);
CREATE INDEX tile_box ON dsp_pipeline.tile USING gist (box);

-- The rest is for pipeline.references and pipeline.rules, and empty without them.
ALTER TABLE dsp_pipeline.statistics_state
    -- These are of the settings that the properties are screened with, and that the views are made for.
    ADD references_signature text,
    ADD rules_signature text;
CREATE INDEX surface_of_property ON dsp_pipeline.surface (parent_id)
WHERE table_name <> 'area_of_interest' AND parent_id IS NOT NULL;

-- A reference's features, cut into pieces of few vertices. A property meets only those near it, and an
-- edit of a large feature reaches only the properties under the pieces that differ.
CREATE TABLE dsp_pipeline.piece (
    table_name text,
    id text,
    digest bytea,
    geom geometry NOT NULL,
    PRIMARY KEY (table_name, id, digest)
) WITH (toast_tuple_target = 8160);
CREATE INDEX piece_geom ON dsp_pipeline.piece USING gist (geom);

-- What the references and the KPI themes cover of each property. One that has no row is not known.
CREATE TABLE dsp_pipeline.screened (
    id text PRIMARY KEY,
    level_3 text NOT NULL,
    area_m2 float8 NOT NULL,
    -- The square metres under each table that covers any.
    covered_m2 jsonb,
    -- For each reference, the square metres under each of its features.
    features jsonb
);

-- For each reference and rule, the properties of a level 3 that touch or meet it, and those not known.
CREATE TABLE dsp_pipeline.screening_total (
    level_3 text,
    name text,
    properties bigint NOT NULL,
    unknown bigint NOT NULL,
    -- In the KPIs' unit. It is NULL for a rule.
    summed_area numeric,
    PRIMARY KEY (level_3, name)
);
