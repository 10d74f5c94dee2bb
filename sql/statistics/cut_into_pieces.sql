-- A set of geometries for use after FROM: a surface in pieces of few vertices. geom.
ST_Subdivide({geom}, 128)
