-- An expression: why a row is left out, or NULL. geometry; srid; min_x, max_x, min_y, max_y;
-- lenient: whether invalid and out-of-bounds rows are kept.
CASE
    WHEN {geometry} IS NULL OR ST_IsEmpty({geometry}) THEN 'no_geometry'
    WHEN ST_SRID({geometry}) <> {srid} THEN 'wrong_srid'
    WHEN {lenient} OR ST_Dimension({geometry}) <> 2 THEN NULL
    WHEN NOT ST_IsValid({geometry}, 0) THEN 'invalid'
    -- The centroid lies within the box, so only a shape near the edge needs it worked out.
    WHEN ST_XMin({geometry}) >= {min_x} AND ST_XMax({geometry}) <= {max_x}
         AND ST_YMin({geometry}) >= {min_y} AND ST_YMax({geometry}) <= {max_y} THEN NULL
    WHEN NOT (ST_X(ST_Centroid({geometry})) BETWEEN {min_x} AND {max_x}
              AND ST_Y(ST_Centroid({geometry})) BETWEEN {min_y} AND {max_y}) THEN 'out_of_bounds'
END
