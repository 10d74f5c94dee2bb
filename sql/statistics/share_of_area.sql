-- An expression: some square metres as a share of r.area_m2. What is not nothing is never rounded to it. m2.
CASE WHEN {m2} = 0 THEN 0.000000 WHEN {m2} > 0 THEN least(1.000000, greatest(0.000001, round({m2} / r.area_m2::numeric, 6))) END
