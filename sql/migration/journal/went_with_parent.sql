-- A condition on dsp_pipeline.finding: the reject's row was deleted with its parent, and so has
-- been through the delete guard.
(reason = 'unknown_parent' AND EXISTS (
    SELECT FROM dsp_pipeline.journal AS entry
    WHERE entry.table_name = finding.table_name AND entry.row_id = finding.row_id
      AND entry.kind = 'delete'
      AND entry.changed_at
          BETWEEN finding.first_seen_at - interval '24 hours' AND finding.first_seen_at
))
