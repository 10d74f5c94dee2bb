-- A theme's rows in some level 3 territories, each with its position in spatial order. PostGIS sorts
-- shapes along a Hilbert curve over the bits of their centres, which is even only from 1 to 2.
-- columns; table; join, is_among: choose the rows; geometry; west, south, side: a square around all.
SELECT {columns},
       ST_TransScale(ST_SetSRID(box2d({geometry}), 0), {side} - {west}, {side} - {south}, 1 / {side}, 1 / {side})
           AS dsp_pipeline_position
FROM {table} AS t
{join}
WHERE {is_among}
