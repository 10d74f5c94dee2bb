-- A box that covers an extent in another CRS. extent: four numbers; old, new: SRIDs.
SELECT ST_XMin(box) AS xmin, ST_YMin(box) AS ymin, ST_XMax(box) AS xmax, ST_YMax(box) AS ymax
FROM (SELECT {extent}::float8[]) AS given (e),
     ST_Transform(
         ST_Segmentize(
             ST_MakeEnvelope(e[1], e[2], e[3], e[4], {old}),
             greatest(e[3] - e[1], e[4] - e[2], 1e-6) / 100
         ),
         {new}
     ) AS box
