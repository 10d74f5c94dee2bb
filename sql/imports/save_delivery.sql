-- Records a delivery. Parameters: the columns of dsp_import.delivery, apart from imported_at.
DELETE FROM dsp_import.delivery WHERE name = {name};
INSERT INTO dsp_import.delivery
VALUES ({name}, {as_of}, now(), {layers}, {superseded}::text[], {properties_table}, {properties_key})
