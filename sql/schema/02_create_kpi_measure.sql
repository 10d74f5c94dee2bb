-- Theme areas per property, on dsp-db.
CREATE TABLE dsp.kpi_measure (
    id bigserial PRIMARY KEY,
    area_of_interest_id varchar(255) NOT NULL REFERENCES dsp.area_of_interest (id),
    value numeric(18, 3) NOT NULL,
    kpi_name varchar(255) NOT NULL,
    CONSTRAINT uq_kpi_measure_aoi_name UNIQUE (area_of_interest_id, kpi_name)
);
CREATE INDEX idx_kpi_measure_aoi_id ON dsp.kpi_measure (area_of_interest_id);
CREATE INDEX idx_kpi_measure_name ON dsp.kpi_measure (kpi_name);
