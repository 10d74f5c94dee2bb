-- The source that most tests start from: one region, two states, three municipalities.
-- A municipality is a square of one degree; A1, A2 and B1 lie side by side from 50°W.
CREATE SCHEMA src;
CREATE TABLE src.region (
    code text PRIMARY KEY, title text,
    created timestamptz DEFAULT now(), updated timestamptz, shape geometry
);
CREATE TABLE src.state (LIKE src.region INCLUDING ALL, region text);
CREATE TABLE src.municipality (LIKE src.region INCLUDING ALL, state text);
CREATE TABLE src.property (
    code text PRIMARY KEY, municipality text, owner text,
    created timestamptz DEFAULT now(), updated timestamptz, shape geometry
);
CREATE TABLE src.reserve (
    id bigint PRIMARY KEY, property text,
    created timestamptz DEFAULT now(), updated timestamptz, shape geometry
);

INSERT INTO src.region VALUES
    ('R', 'Sudeste', '2020-01-01Z', NULL, ST_MakeEnvelope(-50, -21, -47, -20, 4674));
INSERT INTO src.state VALUES
    ('A', 'São Paulo', '2020-01-01Z', NULL, ST_MakeEnvelope(-50, -21, -48, -20, 4674), 'R'),
    ('B', 'Minas Gerais', '2020-01-01Z', NULL, ST_MakeEnvelope(-48, -21, -47, -20, 4674), 'R');
INSERT INTO src.municipality VALUES
    ('A1', 'Ribeirão Preto', '2020-01-01Z', NULL, ST_MakeEnvelope(-50, -21, -49, -20, 4674), 'A'),
    ('A2', 'Jaú', '2020-01-01Z', NULL, ST_MakeEnvelope(-49, -21, -48, -20, 4674), 'A'),
    ('B1', 'Frutal', '2020-01-01Z', NULL, ST_MakeEnvelope(-48, -21, -47, -20, 4674), 'B');

GRANT USAGE ON SCHEMA src TO reader;
GRANT SELECT ON ALL TABLES IN SCHEMA src TO reader;
ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader;
ALTER DEFAULT PRIVILEGES GRANT USAGE ON SCHEMAS TO reader;
