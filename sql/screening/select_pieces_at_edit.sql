-- A relation: the references' pieces as they were at the time of `edit`, or as they were first copied if
-- that was later. It reads `former` of select_redrawn. Parameters: none.
(
    SELECT table_name, id, geom FROM dsp_pipeline.piece
    WHERE NOT EXISTS (
        SELECT FROM dsp_pipeline.journal
        WHERE table_name = piece.table_name AND row_id = piece.id AND changed_at > edit.changed_at
          AND (kind IN ('insert', 'delete') OR 'geom' = ANY (changed_columns))
    )
    UNION ALL
    SELECT table_name, id, geom FROM former
    WHERE ended_at > edit.changed_at AND (began_at <= edit.changed_at OR began_at IS NULL)
)
