-- An expression: a shape to draw, as TWKB in base 64. geometry, tolerance: in degrees.
replace(encode(ST_AsTWKB(ST_Simplify({geometry}, {tolerance}, true), 5), 'base64'), E'\n', '')
