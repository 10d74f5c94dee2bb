-- Keeps what the pages show of a territory, and writes nothing if that is the same. row.
-- If a crash loses this, it loses the record of the export too, so the commit need not wait.
SET LOCAL synchronous_commit = off;

INSERT INTO dsp_pipeline.catalogue_territory AS t VALUES {row}
ON CONFLICT (level, id) DO UPDATE
SET outline = excluded.outline, box = excluded.box, changes = excluded.changes, holdings = excluded.holdings,
    fingerprints = excluded.fingerprints, changed_on = greatest(t.changed_on, excluded.changed_on)
WHERE (t.outline, t.box, t.changes, t.holdings, t.fingerprints)
      IS DISTINCT FROM (excluded.outline, excluded.box, excluded.changes, excluded.holdings, excluded.fingerprints)
