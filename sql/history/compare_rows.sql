-- How each row of a table differs from what it was at a time. table; replaced: the versions of
-- then; is_changed, attributes: of the stored row t; link: the parent's column;
-- was_within, is_within: conditions on old_parent and new_parent.
SELECT id, old IS NULL AS added,
       coalesce(old IS NOT NULL AND new IS NOT NULL AND is_reshaped, false) AS reshaped,
       old IS NOT NULL AND EXISTS (
           SELECT FROM jsonb_each_text(new)
           WHERE key NOT IN ({link}, 'updated_at') AND value IS DISTINCT FROM old ->> key
       ) AS edited,
       old IS NOT NULL AND new IS NOT NULL AND old_parent IS DISTINCT FROM new_parent AS moved,
       new IS NULL AS removed
FROM (
    SELECT id, was.attributes AS old, present.attributes AS new,
           was.attributes ->> {link} AS old_parent, present.attributes ->> {link} AS new_parent,
           -- A change of SRID moves the last digits of each coordinate, which is no new shape.
           was.geom::bytea <> present.geom::bytea AND EXISTS (
               SELECT FROM ROWS FROM (
                   ST_DumpPoints(ST_Transform(was.geom, ST_SRID(present.geom))), ST_DumpPoints(present.geom)
               ) AS vertex (old_path, old_point, path, point)
               WHERE (old_path, ST_Z(old_point)) IS DISTINCT FROM (path, ST_Z(point))
                  OR ST_Distance(old_point, point) > 1e-11 * greatest(100, abs(ST_X(point)), abs(ST_Y(point)))
           ) AS is_reshaped
    FROM ({replaced}) AS was
    FULL JOIN (
        SELECT t.id::text, {attributes} AS attributes, t.geom FROM {table} AS t WHERE {is_changed}
    ) AS present USING (id)
) AS compared
WHERE {was_within} OR {is_within}
