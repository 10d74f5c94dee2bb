-- Has the migration mend the targets, unless it has never filled them. has_loaded: whether dsp-db says
-- that it has; has_lost_history: whether geo-target is the one that was restored.
INSERT INTO dsp_pipeline.restore (lost_after)
SELECT CASE WHEN {has_lost_history}
            THEN greatest(announced, (SELECT changed_at FROM dsp_pipeline.journal ORDER BY seq DESC LIMIT 1),
                          (SELECT max(since) FROM dsp_pipeline.history_start)) END
FROM dsp_pipeline.pairing
WHERE {has_loaded} OR counter > 0;
-- A restored target may have a column again that was dropped.
UPDATE dsp_pipeline.column_history SET is_dropped = false WHERE is_dropped
