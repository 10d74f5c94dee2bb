-- An expression: a GeoJSON feature on one line. id; properties: a select list; geometry; srid.
-- RFC 7946 asks for WGS 84 and anticlockwise shells, and has no arcs.
concat(
    '{{"type":"Feature","id":', to_json({id}),
    ',"properties":',
    (SELECT to_json(p.*) FROM (SELECT {properties}) AS p),
    ',"geometry":',
    coalesce(
        ST_AsGeoJSON(ST_ForcePolygonCCW(ST_Transform(ST_CurveToLine({geometry}), {srid})), 17, 0),
        'null'
    ),
    E'}}\n'
)
