-- Remembers that a file's column goes into one of another name. table_name; new; old.
INSERT INTO dsp_import.renamed_column VALUES ({table_name}, {new}, {old})
ON CONFLICT (table_name, new) DO UPDATE SET old = excluded.old
