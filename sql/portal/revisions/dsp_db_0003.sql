-- Version 3 of the pipeline's state on dsp-db. A released version is never edited.

-- Every object that the pipeline has in the bucket. The class `Entry` explains the columns.
CREATE TABLE dsp_pipeline.ledger (
    key text PRIMARY KEY,
    output text NOT NULL,
    -- The country is level 0. It and "no state" have an empty id.
    level smallint NOT NULL,
    territory_id text NOT NULL,
    digest text NOT NULL DEFAULT '',
    bytes bigint NOT NULL DEFAULT 0,
    sha256 text NOT NULL DEFAULT '',
    etag text NOT NULL DEFAULT '',
    damage text,
    generated_at timestamptz NOT NULL DEFAULT now(),
    rows bigint NOT NULL DEFAULT 0,
    theme text,
    details jsonb NOT NULL DEFAULT jsonb_build_object(),
    has_headers boolean NOT NULL DEFAULT true
);
CREATE INDEX ledger_territory ON dsp_pipeline.ledger (level, territory_id);
CREATE INDEX ledger_not_intact ON dsp_pipeline.ledger (output) WHERE digest = '' OR damage IS NOT NULL;

INSERT INTO dsp_pipeline.ledger (key, output, level, territory_id, digest, bytes, sha256, etag, generated_at, rows, theme, details)
SELECT key, 'downloads', level, territory_id, source_digest, bytes, sha256, etag, generated_at, rows, theme,
       jsonb_build_object('territory_name', territory_name, 'format', format, 'crs', crs, 'extent', extent,
                          'data_date', data_date, 'notes', notes, 'sequence', sequence)
FROM dsp_pipeline.published_file
UNION ALL
SELECT key, 'changes', 2, state, 'stored', bytes, sha256, etag, generated_at, rows, theme, jsonb_build_object('format', format)
FROM dsp_pipeline.change_file
UNION ALL
SELECT key,
       CASE WHEN is_exported AND level = 2 THEN 'dataset'
            WHEN is_exported THEN 'maps'
            WHEN key = 'index.html' OR starts_with(key, 'site/') THEN 'site'
            ELSE 'stac' END,
       level, territory_id, source_digest, bytes, sha256, etag, generated_at, rows,
       CASE WHEN is_exported AND level = 2 THEN split_part(key, '/', 2) END, jsonb_build_object()
FROM dsp_pipeline.catalogue_object;

-- These had no record of their own. An unfinished entry says that they are ours, and has them written again.
INSERT INTO dsp_pipeline.ledger (key, output, level, territory_id)
SELECT 'manifest.json', 'manifest', 0, '' WHERE EXISTS (SELECT FROM dsp_pipeline.published_territory)
    OR EXISTS (SELECT FROM dsp_pipeline.published_file) OR EXISTS (SELECT FROM dsp_pipeline.signature WHERE subject = 'cleanup')
UNION ALL
SELECT 'statistics/level-' || level || '.csv', 'statistics', 0, '' FROM generate_series(1, 3) AS level
WHERE EXISTS (SELECT FROM dsp_pipeline.signature WHERE (subject, signature) = ('statistics', 'on'));

UPDATE dsp_pipeline.ledger SET has_headers = false;
-- Every territory is compared with the ledger once, which gives its objects their headers.
UPDATE dsp_pipeline.published_territory SET signature = '';
-- A state with no record of a build would count as never built.
INSERT INTO dsp_pipeline.state_build SELECT id, 'epoch', 0 FROM dsp_pipeline.published_territory WHERE level = 2
ON CONFLICT DO NOTHING;
DELETE FROM dsp_pipeline.signature WHERE subject IN ('manifest', 'statistics') OR starts_with(subject, 'catalogue');
DROP TABLE dsp_pipeline.published_file, dsp_pipeline.change_file, dsp_pipeline.catalogue_object;
ALTER TABLE dsp_pipeline.catalogue_territory
    DROP layout_version,
    -- Of a level 3: those of its properties' ids and places, from which the site's search index is made.
    ADD fingerprints bigint[] NOT NULL DEFAULT ARRAY[]::bigint[];

-- Sequences can be compared only within one series.
ALTER TABLE dsp_pipeline.change_index DROP etag, ADD series text;
UPDATE dsp_pipeline.change_index SET series = md5(random()::text || clock_timestamp());

ALTER TABLE dsp_pipeline.pairing
    -- The latest moment that the targets and the bucket have begun to note together.
    ADD announced timestamptz NOT NULL DEFAULT 'epoch',
    -- The latest moment that the bucket's marker is known to have had.
    ADD marked timestamptz NOT NULL DEFAULT 'epoch',
    -- Consumers may have seen the sequences up to this one before a restore.
    ADD sequence_floor bigint NOT NULL DEFAULT 0,
    -- Whether the bucket may have objects of ours that the ledger lacks.
    ADD may_have_forgotten boolean NOT NULL DEFAULT false;

-- The last sign of life of Dagster's daemon. It has no row until there has been one.
CREATE TABLE dsp_pipeline.daemon (
    id boolean PRIMARY KEY DEFAULT true,
    seen_at timestamptz NOT NULL
);

-- A copy of geo-target's.
CREATE TABLE dsp_pipeline.receipt (
    token text PRIMARY KEY,
    issued_at timestamptz NOT NULL
);
INSERT INTO dsp_pipeline.receipt
SELECT md5(random()::text || clock_timestamp()), max(decided_at) FROM dsp_pipeline.withdrawal WHERE is_out HAVING count(*) > 0;

-- The territories whose objects may hold something withdrawn. The country stands for the rest of the bucket.
CREATE TABLE dsp_pipeline.takedown (
    level smallint,
    id text,
    request bigserial,
    PRIMARY KEY (level, id)
);
-- The bucket may have kept old versions from before these withdrawals.
INSERT INTO dsp_pipeline.takedown (level, id) SELECT 0, '' FROM dsp_pipeline.receipt
